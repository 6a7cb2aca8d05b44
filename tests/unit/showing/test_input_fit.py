"""Whether a saved input fits its agent's schemas."""

import enum

import pytest
from pydantic import BaseModel

from debugger.showing import input_fit


class Tone(enum.Enum):
    CURT = "curt"


class State(BaseModel):
    messages: list[str]
    limit: int | None = None


class Context(BaseModel):
    tone: Tone
    retries: int = 0


AGENT = {"input": State.model_json_schema(), "context": Context.model_json_schema(), "keys": ["messages", "limit"]}


@pytest.mark.parametrize(
    ("input", "context", "problems"),
    [
        ({"messages": "hi", "limit": None}, None, []),
        ({"limit": {"$script": "int"}}, {"tone": "curt", "retries": {"$env": "RETRIES"}}, []),
        ({"topic": "x"}, None, ["The input has 'topic', which the agent does not take. It takes messages, limit."]),
        ({"limit": "5"}, {"tone": "warm"}, ["input.limit must be a number.", "context.tone must be one of curt."]),
        ({}, {"user": 1}, ["The context has 'user', which the agent does not take. It takes tone, retries."]),
    ],
)
def test_what_does_not_fit_is_named(input, context, problems):
    assert input_fit.problems(AGENT, input, context) == problems


def test_anything_fits_an_agent_with_no_schema():
    assert input_fit.problems({"input": None, "keys": None}, {"a": 1}, {"b": 2}) == []
