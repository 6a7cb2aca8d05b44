"""With the hooks installed, a tool and its function look as they do without them."""

import copy
import functools
import inspect
import pickle
import typing

import cloudpickle
import pytest
import smolagents
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from smolagents.tools import get_tools_definition_code

from forkpoint.integrations import agent_tools, tool_code
from forkpoint.integrations.langchain import tool_calls as langchain_calls
from forkpoint.integrations.patches import Patches
from forkpoint.integrations.smolagents import tool_calls as smolagents_calls
from forkpoint.recording.source.code_places import CodePlaces
from forkpoint.values import tool_functions


def add(a: int, b: int = 1) -> int:
    """Adds.

    Args:
        a: One number.
        b: Another.
    """
    return a + b


async def add_later(a: int, b: int = 1) -> int:
    return a + b


class Adder(smolagents.Tool):
    name = "add"
    description = "Adds."
    inputs = {"a": {"type": "integer", "description": "A number."}}
    output_type = "integer"

    def forward(self, a: int) -> int:
        return a + 1


@pytest.fixture
def hook():
    patches = Patches()
    yield lambda: patches.install(langchain_calls.patch, smolagents_calls.patch)
    patches.undo()


def looks_of(function):
    places = CodePlaces()
    places.note("node", "", "name", [function])
    kinds = (inspect.isfunction, inspect.ismethod, inspect.iscoroutinefunction)
    return [
        *(look(function) for look in (*kinds, repr, hash, inspect.signature, inspect.getsource, inspect.getdoc)),
        *(getattr(function, name, None) for name in ("__name__", "__module__", "__wrapped__", "__self__")),
        typing.get_type_hints(function),
        tool_code.digest_of_function(function),
        places.found,
        function,
    ]


@pytest.mark.parametrize("name", ["func", "coroutine", "_run", "forward", "decorated"])
def test_a_function_looks_the_same(hook, name):
    tools = {"forward": Adder(), "decorated": smolagents.tool(add)}
    tool, name = (tools[name], "forward") if name in tools else (StructuredTool.from_function(add, add_later), name)
    bare, code = looks_of(getattr(tool, name)), agent_tools.describe(tool).code
    hook()
    assert tool_functions.is_stand_in(getattr(tool, name))
    assert looks_of(getattr(tool, name)) == bare and agent_tools.describe(tool).code == code


def test_a_tool_is_described_copied_and_pickled_the_same(hook):
    plain = StructuredTool(name="add", description="Adds.", func=add, args_schema={"properties": {}})
    inferred, smol = StructuredTool.from_function(add), [Adder(), smolagents.tool(add)]

    def looks():
        return [
            [convert_to_openai_tool(it) for it in (plain, inferred, StructuredTool.from_function(inferred.func))],
            [repr(plain), plain.model_dump(), copy.deepcopy(plain), pickle.dumps(plain), pickle.dumps(smol[0])],
            [[it.to_dict(), it.validate_arguments(), get_tools_definition_code({"add": it})] for it in smol],
        ]

    bare = looks()
    hook()
    assert looks() == bare


def test_a_function_is_called_copied_pickled_and_bound_as_usual(hook):
    hook()
    function = StructuredTool.from_function(add).func
    assert pickle.loads(pickle.dumps(function)) is add and b"forkpoint" not in cloudpickle.dumps(function)
    assert copy.copy(function) is copy.deepcopy(function) is function and function(1, b=2) == 3
    assert type("Number", (int,), {"plus": function})(4).plus(2) == 6
    assert copy.deepcopy(Adder().forward)(1) == 2
    partial = StructuredTool(name="add", description="Adds.", func=functools.partial(add, 1), args_schema={}).func
    assert list(inspect.signature(partial).parameters) == ["b"] and partial(2) == 3
    with pytest.raises(TypeError, match=r"add\(\) missing 1 required"):
        function()
