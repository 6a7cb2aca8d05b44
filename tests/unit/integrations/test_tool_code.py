"""Which edits to a project count as a change to a tool."""

import importlib
import sys

import pytest
from langchain_core.tools import tool

from forkpoint.integrations import agent_tools
from forkpoint.recording.requests import is_same_code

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


@pytest.fixture
def code_of(tmp_path_factory, monkeypatch):
    def load(imports, call, prices):
        folder = tmp_path_factory.mktemp("project")
        (folder / "shop_prices.py").write_text(prices)
        (folder / "shop_tools.py").write_text(
            f"{imports}\ndef quote(amount: int):\n  'Quotes.'\n  return {call}(amount)"
        )
        monkeypatch.syspath_prepend(folder)
        quote = importlib.import_module("shop_tools").quote
        del sys.modules["shop_tools"], sys.modules["shop_prices"]
        return agent_tools.describe(tool(quote)).code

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
