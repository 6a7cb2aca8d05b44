"""Programs that keep calls, fields or secrets out of their recordings."""

import itertools
import json
import subprocess
import sys
from dataclasses import dataclass

import agent_shapes
from fakes import Chat
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.store.memory import InMemoryStore

from recorded_programs.parts import Log, chain, record, talk, thread

EMAIL, KEY = "ann.lee+shop@example.org", "tenant-key-5f0c9e7b21d44a63"


def sampled():
    def delegate(state):
        return {"messages": [str(agent_shapes.coder("final_answer(1)").run("Work."))]}

    graph = chain(talk, checkpointer=InMemorySaver())
    with record(sample=0.5):
        for name, turn in itertools.product(range(40), "ab"):
            graph.invoke({"messages": [turn]}, thread(name))
    with record(sample=0):
        chain(delegate).invoke({"messages": ["none"]})
    graph.invoke({"messages": ["after the block"]}, thread("late"))


def only_failed():
    def check(state):
        assert "bad" not in state["messages"][0].content

    record(only_failed=True)
    chain(talk, check).batch([{"messages": [it]} for it in ("good", "bad", "fine")], return_exceptions=True)


@dataclass
class Visitor:
    phone: str
    api_key: str


def hidden():
    @tool
    def find(name: str) -> str:
        """Finds a customer."""
        return json.dumps({"mail": EMAIL})

    def look_up(state):
        mail = json.loads(find.invoke("ann"))["mail"]
        return {"log": [f"{'found ' * 23}{mail}"]}

    def keep(state):
        return {"customer": {"email": EMAIL, "age": 42, "card": 4111111111111111, "plan": "gold"}}

    def write(state):
        customer = state["customer"]
        print(f"writing to {customer['email'].upper()}, age={customer['age']}")
        get_store().put(("mail",), customer["email"], {"to": customer["email"]})
        subprocess.run(["echo", customer["email"]], capture_output=True)
        said = "".join(it.content for it in Chat().stream(f"Mail {customer['email']}, card {customer['card']}"))
        raise ValueError(f"{said} +1 555 0100")

    record(hide=["/customer/email", "/customer/age", "customer.card", "phone"])
    graph = chain(look_up, keep, write, state=Log, store=InMemoryStore())
    try:
        graph.invoke({"log": []}, context=Visitor("+1 555 0100", KEY))
    except ValueError as error:
        return str(error)


def secrets():
    def use(state, config):
        print(config["configurable"]["api_key"])
        return {"messages": [Chat().invoke(f"Use {config['configurable']['api_key']}")]}

    record()
    chain(use).invoke({"messages": ["hi"]}, {"configurable": {"api_key": KEY}})
    return sys.modules["forkpoint.masking"].SECRETS.knows(KEY)
