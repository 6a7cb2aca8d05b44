"""A CodeAgent that analyses orders.csv with pandas, draws a chart, and names the wrong best seller.

Order 1006 is in the file twice, so Chairs come out ahead of Kettles. Fork from the checkpoint after
the first `act`, and set the amount in one of those two rows of `variables.orders` to 0.
"""

import re

from example_models import LABEL, Prompt, Reply, agent_model
from smolagents import CodeAgent

__forkpoint_label__ = LABEL
__forkpoint_input__ = {"task": "Which product sold best in orders.csv? Draw a chart of the totals."}
__forkpoint_files__ = ["orders.csv"]

LOAD = """\
import pandas as pd

orders = pd.read_csv("orders.csv")
print("columns:", list(orders.columns))"""
DRAW = """\
import matplotlib.pyplot as plt

totals = orders.groupby("product")["amount"].sum()
figure, axes = plt.subplots(figsize=(5, 3), layout="constrained")
totals.plot.barh(ax=axes, title="Sales by product")
figure.savefig("totals.png")
print("best:", totals.idxmax(), totals.max())"""


def script(prompt: Prompt) -> Reply:
    turn = "\n".join(text for _, text in prompt[1:]).rpartition("New task:")[2]
    if "\nError:\n" in turn:
        return _step("The last step failed, so I cannot go on.", 'final_answer("I could not work that out.")')
    if best := re.search(r"best: (\w+) (\d+)", turn):
        return _step("The chart is saved.", f'final_answer("{best[1]}, with {best[2]}. The chart is in totals.png.")')
    if "columns: [" in turn:
        return _step("Now I add up each product, and draw the totals.", DRAW)
    return _step("First I load the orders.", LOAD)


def _step(thought: str, code: str) -> Reply:
    return Reply(f"Thought: {thought}\n<code>\n{code}\n</code>")


agent = CodeAgent([], agent_model(script), additional_authorized_imports=["pandas", "matplotlib.*"], max_steps=6)
