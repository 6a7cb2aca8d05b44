"""Describes agents with no recorder, and prints what a guest must not do."""

import gc
import json
import random
import sqlite3
import warnings
import weakref
from unittest import mock

import httpx
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.prebuilt import create_react_agent

from forkpoint.masking import SECRETS
from forkpoint.masking.keys import Key
from forkpoint.rebuilding import capture, constructions, constructors
from forkpoint.values.codec import ValueCodec

SECRETS.keys = [Key(b"k" * 32)]
constructors.watch()


class Request:
    pass


def build(request, api_key, **options):
    password, database = "hunter2", sqlite3.connect("real.db")

    def lookup(order: int) -> str:
        """Finds an order."""
        return f"{password} {database}"

    model = ChatOpenAI(model="m", api_key=api_key, default_headers={"X-Team": f"Bearer {api_key}"}, **options)
    return create_agent(model, [lookup])


def recipe_of(graph):
    capture.describe(graph, {}, None, codec := ValueCodec(None))
    with codec.blobs.storing() as parts:
        return b"".join(data for part in parts for data in part.values()).decode("latin-1")


def ids_drawn_for_a_local_class():
    class Local:
        pass

    graph = build(None, "x").with_config(configurable={"value": Local()})
    with mock.patch("uuid.uuid4") as uuid4:
        recipe_of(graph)
    return uuid4.call_count


def files_warned_of():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        create_react_agent(ChatOpenAI(model="m", api_key="x"), [])
    return [it.filename for it in caught]


def main():
    drawn, request = random.getstate(), Request()
    graph, was_given = build(request, "no-" + "known-form-7f3a9c"), weakref.ref(request)
    del request
    seen = {"keeps_arguments": was_given() is not None, "recipe": recipe_of(graph)}
    seen["with_own_client"] = recipe_of(build(None, "x", http_client=httpx.Client()))
    seen["ids_drawn"], seen["files_warned_of"] = ids_drawn_for_a_local_class(), files_warned_of()
    del graph
    gc.collect()
    print(json.dumps({**seen, "notes": len(constructions._NOTES), "has_drawn": random.getstate() != drawn}))


if __name__ == "__main__":
    main()
