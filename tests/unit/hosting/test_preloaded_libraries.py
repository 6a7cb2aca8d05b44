"""Which of the variables that an agent sets need a preloading server of their own."""

import importlib
import os
import sys

import pytest

from forkpoint.hosting.process.preloaded_libraries import PreloadedLibraries


@pytest.fixture
def preload(tmp_path, monkeypatch):
    """Preloads a package that reads READ and fills in WRITTEN."""
    (tmp_path / "preloaded_package").mkdir()
    (tmp_path / "preloaded_package/__init__.py").write_text("from . import inner")
    inner = "import os\nREAD = os.getenv('READ')\nos.environ.setdefault('WRITTEN', 'by the library')"
    (tmp_path / "preloaded_package/inner.py").write_text(inner)
    monkeypatch.syspath_prepend(tmp_path)

    def load(overrides):
        libraries = PreloadedLibraries(overrides)
        with libraries.noting():
            importlib.import_module("preloaded_package")
        return libraries

    yield load
    os.environ.pop("WRITTEN", None)
    del sys.modules["preloaded_package"], sys.modules["preloaded_package.inner"]


def needed(libraries, code):
    asked = []
    with libraries.following(lambda overrides, reads: asked.append(overrides)) as finish:
        exec(code, {})
        finish()
    return asked


def test_an_agent_that_sets_nothing_needs_no_other_server_and_gets_a_librarys_writes_on_import(preload):
    libraries = preload({})
    assert (needed(libraries, "pass"), os.getenv("WRITTEN")) == ([], None)
    assert (needed(libraries, "import preloaded_package"), os.getenv("WRITTEN")) == ([], "by the library")


def test_an_override_is_read_by_its_module_and_is_dropped_when_the_code_no_longer_sets_it(preload, monkeypatch):
    libraries = preload({"preloaded_package.inner": {"READ": "set"}})
    assert (sys.modules["preloaded_package.inner"].READ, os.getenv("READ")) == ("set", None)
    assert needed(libraries, "import preloaded_package") == [{}]
    os.environ.pop("WRITTEN")
    monkeypatch.setenv("READ", "set")
    assert needed(libraries, "import preloaded_package") == []
