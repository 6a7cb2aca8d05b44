"""Which recorded call a new one repeats."""

import datetime
import uuid

import pytest

from forkpoint.recording import volatile_values
from forkpoint.recording.requests import CallRequest
from forkpoint.replay.call_matcher import CallMatcher, without_server
from forkpoint.replay.lineage import Lineage
from forkpoint.replay.recorded_calls import RecordedCalls
from forkpoint.store.calls import CallKind
from tests.support.recorded_runs import RecordedRun, prompt, tool


def matcher_of(parent):
    fork = parent.fork()
    lineage = Lineage(fork.reader, fork.record)
    calls = RecordedCalls(fork.reader, fork.record, lineage)
    calls.identical("")  # reads the recording
    return CallMatcher(fork.reader, calls, lineage), calls


def ids(calls):
    return [call.id for call in calls]


def drawn():
    volatile_values.note_drawn(made := uuid.uuid4())
    return str(made)


def test_a_newly_drawn_uuid_is_no_difference_but_one_that_names_a_thing_is():
    parent = RecordedRun()
    call = parent.call(tool("ticket", key=drawn(), title="Late"), "filed")
    matcher, _ = matcher_of(parent)
    assert ids(matcher.alike(tool("ticket", key=drawn(), title="Late"), False)) == [call]
    assert matcher.alike(tool("ticket", key=str(uuid.UUID(int=7)), title="Late"), False) == []
    assert matcher.alike(tool("ticket", key=drawn(), title="Lost"), False) == []


def test_the_present_time_is_no_difference_but_a_chosen_time_is():
    parent, now = RecordedRun(), datetime.datetime.now()
    call = parent.call(prompt(f"It is {now.isoformat()}"), "ok")
    matcher, _ = matcher_of(parent)
    assert ids(matcher.alike(prompt(f"It is {datetime.datetime.now().isoformat()}"), False)) == [call]
    assert matcher.alike(prompt(f"It is {now.year + 1}-01-01T09:00:00"), False) == []


def test_the_closest_call_is_a_finished_one_of_that_tool_and_unused_if_there_is_one():
    parent = RecordedRun()
    parent.call(tool("search", query="red shoes, size 42"), OSError("down"))
    parent.call(tool("lookup", query="red shoes, size 42"), "other tool")
    hats = parent.call(tool("search", query="hats"), "some")
    shoes = parent.call(tool("search", query="red shoes, size 41"), "few")
    (matcher, calls), asked = matcher_of(parent), tool("search", query="red shoes, size 42")
    assert matcher.closest(asked).id == shoes
    calls.use(shoes)
    assert matcher.closest(asked).id == hats
    calls.use(hats)
    assert matcher.closest(asked).id == shoes and matcher.closest(tool("unheard of")) is None


def test_a_key_finds_the_calls_that_asked_the_same_however_often():
    parent = RecordedRun()
    first, _, again = (parent.call(tool("pay a bill", amount=amount), "paid") for amount in (1, 2, 1))
    key, _ = parent.identify(asked := tool("pay a bill", amount=1))
    assert key.occurrence == 3 and ids(matcher_of(parent)[0].by_key(asked, key)) == [first, again]


def test_a_models_address_is_left_out_wherever_its_client_keeps_it():
    def asked(url, **more):
        return without_server({"options": {"server": url, "client_kwargs": {"base_url": url}, **more}})

    assert asked("http://127.0.0.1:9/v1") == asked("https://api.example/v1") == asked(None)
    assert asked("https://a.example/models/small:generate") != asked("https://a.example/models/large:generate")
    assert asked(None, temperature=0) != asked(None)


@pytest.mark.parametrize(
    "spelled",
    [
        lambda tools: [{"type": "function", "function": it} for it in tools],
        lambda tools: [{"functionDeclarations": tools}],
        list,
    ],
)
def test_the_order_of_a_models_tools_is_no_difference_but_their_words_are(spelled):
    def asked(*names, words="Hands over."):
        options = {"tools": spelled([{"description": words, "name": it} for it in names])}
        return CallRequest(CallKind.MODEL, "model", {"messages": ["hi"], "options": options}, None)

    parent = RecordedRun()
    call = parent.call(asked("to_math", "to_research"), "ok")
    matcher, _ = matcher_of(parent)
    assert ids(matcher.alike(asked("to_research", "to_math"), True)) == [call]
    assert matcher.alike(asked("to_research", "to_math", words="Never use it."), True) == []
    assert matcher.alike(asked("to_math"), True) == []
