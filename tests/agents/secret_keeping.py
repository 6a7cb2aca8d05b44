"""Graphs that handle secrets. What they saw is put in the state backwards, where no masking finds it."""

import os

import numpy
from fakes import Chat
from graph_cases import Loose
from graph_shapes import chain
from langchain_core.tools import tool
from langgraph.types import interrupt


def backwards(value):
    return (value if isinstance(value, str) else repr(value))[::-1]


def report(state):
    return {"seen": [backwards(state.get("value"))]}


def echoing(settings):
    return chain(("wait", lambda state: {}), ("report", report), state=Loose)


def in_memory(settings):
    key = os.environ["SERVICE_API_KEY"]

    def keep(state):
        buffer = bytearray(f"a {key}".encode())
        arrays = [numpy.array([key, "b"]), numpy.array([key.encode()]), numpy.frombuffer(key.encode(), "uint8")]
        return {"value": [[buffer], *arrays, numpy.array([key, "b", "c", "d"])[::2], numpy.array([key], object)]}

    def use(state):
        (buffer,), wide, narrow, numbers, apart, objects = state["value"]
        found = [buffer[2:].decode(), wide[0], narrow[0].decode(), numbers.tobytes().decode(), apart[0], objects[0]]
        return {"seen": [[bool(it == key) for it in found], type(buffer).__name__, wide.flags.writeable]}

    return chain(("keep", keep), ("use", use), state=Loose)


def fetching(settings):
    """Its key is in no variable."""

    def fetch(state):
        header = f"Bearer {settings['backwards'][::-1]}"
        print(header)
        return {"value": header, "other": Chat().invoke(f"send {header}").text}

    return chain(("fetch", fetch), ("report", report), state=Loose)


def exporting(settings):
    """A step sets its variable."""

    def log_in(state):
        os.environ["SESSION_TOKEN"] = settings["backwards"][::-1]
        print(os.environ["SESSION_TOKEN"])
        return {"value": os.environ["SESSION_TOKEN"]}

    return chain(("log_in", log_in), ("report", report), state=Loose)


@tool
def send(body: str) -> str:
    """Sends a text."""
    return backwards(body)


def sending(settings):
    return chain(("post", lambda state: {"seen": [send.invoke({"body": state["value"]})]}), state=Loose)


def asking(settings):
    return chain(("ask", lambda state: {"seen": [backwards(interrupt(state["value"]))]}), state=Loose)
