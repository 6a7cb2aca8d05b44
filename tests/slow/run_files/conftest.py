import shutil

import pytest

from tests.support.openai_stand_in import StandIn
from tests.support.product import AGENTS, Product, until
from tests.support.shop import Shop

KEYS = {"OPENAI_API_KEY": "sk-proj-0123456789abcdefghijREAL", "SHOP_CLIENT_SECRET": "sh0p-s3cret-0123456789"}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A server in a copy of tests/agents/filed_project, with its `folder`, its `shop`, its `model` and its `keys`."""
    folder = shutil.copytree(AGENTS / "filed_project", tmp_path_factory.mktemp("filed") / "project")
    with Shop() as shop, StandIn() as model:
        env = {**KEYS, "SHOP": shop.url, "OPENAI_BASE_URL": model.url}
        with Product(data=folder.parent / "data", cwd=folder, env=env) as product:
            product.folder, product.shop, product.model, product.keys = folder, shop, model, KEYS
            until(lambda: not product.agent("indexed")["error"])
            yield product
    assert "Traceback" not in product.printed, product.printed


class Checkout:
    def __init__(self, folder):
        self.folder = folder

    def edit(self, old, new, name="desk.py"):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def add(self, data, name="one"):
        (self.folder / "tests").mkdir(exist_ok=True)
        (path := self.folder / f"tests/{name}.forkpoint").write_bytes(data)
        return path


@pytest.fixture
def checkout(served, tmp_path, monkeypatch):
    """The project at another path."""
    monkeypatch.setenv("SHOP", served.shop.url)
    monkeypatch.chdir(shutil.copytree(AGENTS / "filed_project", tmp_path / "another checkout"))
    return Checkout(tmp_path / "another checkout")
