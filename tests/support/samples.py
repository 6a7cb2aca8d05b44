"""Inputs and options for the test agents, and readers of what those did."""

import json

HELLO = {"messages": ["hi"]}
HOLD_REFUND = {"approve": {"tools": ["refund"]}}
STRICT = {"models": "strict", "tools": "strict"}
TRAIL = {"trail": []}
SHIP = {"orders": [1042, 7], "to": {"street": "1 High St"}, "parcels": [{"contents": "lamp", "weight": 2.0}]}
ONE_NODE = """
from langgraph.graph import START, MessagesState, StateGraph
graph = StateGraph(MessagesState).add_node({0!r}, lambda state: {{}}).add_edge(START, {0!r})
"""


def said(run):
    return run.wait("finished").output["messages"][-1]["content"]


def ran(run):
    return [line.removeprefix("ran ") for line in run.logs().splitlines() if line.startswith("ran ")]


def agent(product, approve, **config):
    return product.start("smol", {"task": "Work."}, config=config, approve=approve)


def suggested(product, name):
    return json.loads(product.sql("select description from runs_agent where name = %s", name)[0][0])["suggested"][
        "input"
    ]
