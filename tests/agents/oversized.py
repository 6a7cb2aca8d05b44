"""Values that are nested deeper than Python can pickle."""

from graph_cases import Loose
from graph_shapes import chain


def nested(wrap):
    value = None
    for _ in range(5000):
        value = wrap(value)
    return value


def deep(settings):
    wrap = {"list": lambda it: [it], "dict": lambda it: {"in": it}}[settings["kind"]]
    make = ("make", lambda state: {"value": nested(wrap), "other": "kept"})
    return chain(make, ("use", lambda state: {"seen": [state["other"]]}), state=Loose)
