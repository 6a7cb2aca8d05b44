"""Which edits to a project count as a change to a tool."""

import importlib
import linecache
import runpy
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.tools import tool

from forkpoint.integrations import agent_tools
from forkpoint.recording.requests import is_from_another_python, is_same_code

PRICES = """
import json
import shop_prices  # a cycle
RATE = 2

def rounded(amount):
    return round(amount)

def price(amount):
    return json.dumps(shop_prices.rounded(amount * RATE))

def unused():
    return 1
"""


SHOP = """
from langchain_core.runnables import RunnableLambda
FEES = {"post": 1}
steps = [1, 2]
SEEN = []
helper = RunnableLambda(lambda amount: amount, name="Be brief.")

class Till:
    RATE = 3
    def __init__(self, tax):
        self.tax = tax
    def total(self, amount: int, *, digits=0):
        'Adds up.'
        SEEN.append(amount)
        return round(helper.invoke(amount) * self.RATE + self.tax + FEES["post"] + sum(steps), digits)
    def unused(self):
        return 1

till = Till(tax=5)
"""


def copy_of(function):
    """Nothing is remembered about it yet."""
    return types.FunctionType(function.__code__, function.__globals__)


@pytest.fixture
def code_of(tmp_path_factory, monkeypatch):
    def load(imports, call, prices, runs=False):
        folder = tmp_path_factory.mktemp("project")
        (folder / "shop_prices.py").write_text(prices)
        (folder / "shop_tools.py").write_text(
            f"{imports}\ndef quote(amount: int):\n  'Quotes.'\n  return {call}(amount)"
        )
        monkeypatch.syspath_prepend(folder)
        quote = importlib.import_module("shop_tools").quote
        code = agent_tools.describe(tool(quote)).code
        if runs:
            quote(1)
            code = agent_tools.describe(tool(copy_of(quote))).code
        del sys.modules["shop_tools"]
        sys.modules.pop("shop_prices", None)
        return code

    return load


@pytest.mark.parametrize(
    "use", [("from shop_prices import price", "price"), ("import shop_prices", "shop_prices.price")]
)
@pytest.mark.parametrize(
    ("old", "new", "is_change"),
    [
        ("amount * RATE", "amount + RATE", True),
        ("round(amount)", "round(amount, 2)", True),
        ("RATE = 2", "RATE = 3", True),
        ("return 1", "return 2", False),
        ("# a cycle", "\n\n# moved", False),
    ],
)
def test_an_edit_to_a_helper_in_another_module(code_of, use, old, new, is_change):
    assert is_same_code(code_of(*use, PRICES), code_of(*use, PRICES.replace(old, new))) is not is_change


@pytest.mark.parametrize(
    "use",
    [
        ("from shop_prices import till", "till.total"),
        ("def till():\n  import shop_prices\n  return shop_prices.till", "till().total"),
        ("def total(amount):\n  from shop_prices import till\n  return till.total(amount)", "total"),
    ],
)
@pytest.mark.parametrize(
    ("old", "new", "is_change"),
    [
        ("+ self.tax", "- self.tax", True),
        ("RATE = 3", "RATE = 4", True),
        ("tax=5", "tax=6", True),
        ('"post": 1', '"post": 2', True),
        ("[1, 2]", "[1, 3]", True),
        ("digits=0", "digits=2", True),
        ("return 1", "return 2", False),
        ("Adds up.", "Sums.", False),
        ("amount: int", "amount: float", False),
        ("Be brief.", "Be kind.", False),
    ],
)
def test_an_edit_to_a_method_to_data_or_to_a_default(code_of, use, old, new, is_change):
    assert is_same_code(code_of(*use, SHOP), code_of(*use, SHOP.replace(old, new))) is not is_change


def test_what_a_run_loads_or_changes_is_no_edit_and_older_recordings_match(code_of):
    use = "def total(amount):\n  from shop_prices import till\n  return till.total(amount)", "total"
    code = code_of(*use, SHOP)
    assert code == code_of(*use, SHOP, runs=True)
    assert is_same_code(older := code.partition("~")[0], code) and not is_from_another_python(older)


def test_tools_that_are_described_at_once_have_the_code_that_they_have_alone(tmp_path, monkeypatch):
    def tools_in(name):
        (path := tmp_path / name).write_text(
            "class Till:\n  def total(self):\n    return 1\n"
            "def buy():\n  'Buys.'\n  return Till().total()\n"
            "def sell():\n  'Sells.'\n  return -Till().total()\n"
        )
        names = runpy.run_path(str(path))
        return tool(names["buy"]), tool(names["sell"])

    alone = [agent_tools.describe(it).code for it in tools_in("alone.py")]
    together, both, getlines = tools_in("together.py"), threading.Barrier(2, timeout=30), linecache.getlines

    def read_together(file, *more):
        if file.endswith("together.py"):
            both.wait()
        return getlines(file, *more)

    monkeypatch.setattr(linecache, "getlines", read_together)
    with ThreadPoolExecutor(2) as threads:
        assert [it.code for it in threads.map(agent_tools.describe, together)] == alone
