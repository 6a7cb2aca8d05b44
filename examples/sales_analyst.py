"""A CodeAgent that names the wrong best region.

It takes one euro for one dollar, so North comes out ahead of Europe. Fork from the checkpoint after
the `act` that sets `rates`, and set `variables.rates.EUR` to 1.2.
"""

import re

from example_models import LABEL, Prompt, Reply, agent_model
from smolagents import CodeAgent, tool

__forkpoint_label__ = LABEL
__forkpoint_input__ = {"task": "Which region sold the most in Q3, in dollars? One euro is 1.2 dollars."}

SALES = [
    ("Q2", "North", 3900, "USD"),
    ("Q2", "South", 4400, "USD"),
    ("Q2", "Europe", 2500, "EUR"),
    ("Q3", "North", 3100, "USD"),
    ("Q3", "North", 2300, "USD"),
    ("Q3", "South", 4150, "USD"),
    ("Q3", "Europe", 2800, "EUR"),
    ("Q3", "Europe", 2200, "EUR"),
]


@tool  # type: ignore[untyped-decorator]
def load_sales(quarter: str) -> list[dict[str, str | int]]:
    """Returns a quarter's sales, as dicts with region, amount and currency.

    Args:
        quarter: Q2 or Q3.
    """
    return [
        {"region": region, "amount": amount, "currency": unit}
        for when, region, amount, unit in SALES
        if when == quarter
    ]


RATES = """\
def in_dollars(sale):
    return sale["amount"] * rates[sale["currency"]]

rates = {"USD": 1.0, "EUR": 1.0}"""
TOTALS = """\
totals = {}
for sale in sales:
    totals[sale["region"]] = totals.get(sale["region"], 0) + in_dollars(sale)
print("totals:", totals)"""


def script(prompt: Prompt) -> Reply:
    turn = "\n".join(text for _, text in prompt[1:]).rpartition("New task:")[2]
    if "\nError:\n" in turn:
        return _step("The last step failed, so I cannot go on.", 'final_answer("I could not work that out.")')
    if totals := re.findall(r"totals: (\{.*\})", turn):
        amounts = {region: float(amount) for region, amount in re.findall(r"'(\w+)': (-?[\d.]+)", totals[-1])}
        best = (min if re.search("least|lowest", turn) else max)(amounts, key=amounts.__getitem__, default=None)
        answer = f"{best}, with ${amounts[best]:,.0f}" if best else "There were no sales."
        return _step("The totals give the answer.", f"final_answer({answer!r})")
    if "def in_dollars" in turn:
        return _step("Now I add up each region.", TOTALS)
    if "currencies:" in turn:
        return _step("There is more than one currency, so I need a way to convert.", RATES)
    quarter = re.search(r"Q\d", turn)
    load = f'sales = load_sales("{quarter[0] if quarter else "Q3"}")'
    return _step("First I load the sales.", f'{load}\nprint("currencies:", sorted({{s["currency"] for s in sales}}))')


def _step(thought: str, code: str) -> Reply:
    return Reply(f"Thought: {thought}\n<code>\n{code}\n</code>")


agent = CodeAgent([load_sales], agent_model(script), stream_outputs=True, max_steps=8)
