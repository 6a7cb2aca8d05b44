"""What generated agents act on, and the models that they ask. Both keep a log, for the test to compare."""

import asyncio
import inspect
import json
import random
import re
import uuid
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import StructuredTool


def short(value):
    return f"{zlib.crc32(json.dumps(value, default=str).encode()):08x}"


_SCHEMAS = {}  # making one takes longer than a whole run


def tool_of(body, name=None):
    given = {"coroutine" if inspect.iscoroutinefunction(body) else "func": body}
    made = StructuredTool.from_function(
        **given, name=name, description="A tool.", args_schema=_SCHEMAS.get(body.__code__)
    )
    _SCHEMAS[body.__code__] = made.args_schema
    return made


@dataclass
class World:
    folder: Path
    chance: random.Random
    is_async: bool
    features: set = field(default_factory=set)
    turned: set = field(default_factory=set)  # the bodies of the loops that have gone round once
    count: int = 0

    def name(self, stem):
        self.features.add(stem)
        self.count += 1
        return f"{stem}_{self.count}"

    def log(self, book, line):
        with open(self.folder / book, "a") as file:
            file.write(f"{line}\n")

    def tool(self, body):
        """In an async agent, half of the tools are async only."""

        async def later(*args, **kwargs):
            await asyncio.sleep(0)
            return body(*args, **kwargs)

        made = tool_of(body)
        if self.is_async and self.chance.random() < 0.5:
            later.__wrapped__, later.__annotations__ = body, body.__annotations__
            made.func, made.coroutine = None, later
        return made

    def acting(self):
        """A tool with an effect."""

        def act(label: str) -> str:
            self.log("effects", f"act {label}")
            return f"did {label}"

        return self.tool(act)

    def function(self, steps):
        """A node from a generator that yields a runnable and its input, and is sent the result."""

        def plain(state):
            work, result = steps(state), None
            while not isinstance(asked := _advance(work, result), _Done):
                result = asked[0].invoke(asked[1])
            return asked.value

        async def awaited(state):
            work, result = steps(state), None
            while not isinstance(asked := _advance(work, result), _Done):
                result = await asked[0].ainvoke(asked[1])
            return asked.value

        return awaited if self.is_async else plain


@dataclass
class _Done:
    value: Any


def _advance(work, result):
    try:
        return work.send(result)
    except StopIteration as stop:
        return _Done(stop.value)


class Model(BaseChatModel):
    """Makes its rounds of tool calls, then sums up its prompt. As with a real model, its ids are new each time."""

    world: Any
    model_name: str
    rounds: list = []
    is_down: bool = False

    @property
    def _llm_type(self):
        return "generated"

    def _get_ls_params(self, **options):
        return {"ls_provider": "openai", "ls_model_name": self.model_name, "ls_model_type": "chat"}

    def bind_tools(self, tools, **options):
        return self.bind(tools=sorted(getattr(it, "name", None) or json.dumps(it) for it in tools))

    def with_structured_output(self, schema, **options):
        return self | RunnableLambda(lambda reply: {"tools": ["act"]})

    def _generate(self, messages, stop=None, run_manager=None, **options):
        said = [(it.type, re.sub("[0-9a-f]{32}", "", it.text).replace(str(self.world.folder), "")) for it in messages]
        self.world.log("prompts", f"{self.model_name} {short(said)} {options.get('tools')}")
        if self.is_down:
            raise ConnectionError("The model is down.")
        done = max((it.response_metadata.get("round", 0) for it in messages), default=0)
        calls = [{"name": name, "args": args, "id": uuid.uuid4().hex} for name, args in [*self.rounds, []][done]]
        reply = AIMessage(f"said {short(said)}", tool_calls=calls, response_metadata={"round": done + bool(calls)})
        return ChatResult(generations=[ChatGeneration(message=reply)])
