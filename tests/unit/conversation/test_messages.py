"""Each library's form of a message, as parts."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, content
from PIL import Image
from smolagents.memory import ActionStep, PlanningStep, TaskStep, ToolCall
from smolagents.monitoring import AgentLogger, LogLevel, Timing
from smolagents.utils import AgentExecutionError, AgentMaxStepsError

from debugger.showing.conversation import chat_messages, list_changes, memory_steps
from forkpoint.values.codec import ValueCodec

CODEC = ValueCodec(lambda digests, new: {})
QUIET = AgentLogger(LogLevel.OFF)
CALL = {"name": "look", "args": {"what": "a"}, "id": "1"}


def stored(value):
    return CODEC.read(CODEC.encoder().exact(value))


def parts(message):
    return [(it.kind, it.label or it.text) for it in message.parts]


@pytest.mark.parametrize(
    ("given", "path"),
    [
        (HumanMessage("hi", id="later"), "/content"),
        ({"role": "user", "content": "hi"}, "/content"),
        ({"type": "human", "content": "hi"}, "/content"),
        (("user", "hi"), "/1"),
        (["human", "hi"], "/1"),
        ("hi", ""),
    ],
)
def test_each_form_of_an_input_is_the_same_message(given, path):
    message = chat_messages.read(stored(given), "/m", is_input=True)
    assert (message.role, parts(message), message.parts[0].path) == ("user", [("text", "hi")], f"/m{path}")
    assert message.is_same(chat_messages.read(stored(HumanMessage("hi", id="later")), ""))


def test_a_bare_text_in_a_state_is_not_said_to_be_the_users():
    assert chat_messages.read(stored("hi"), "").role == "text"


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        (content.create_reasoning_block("hm"), [("reasoning", "hm")]),
        ({"type": "thinking", "thinking": "hm", "signature": "s"}, [("reasoning", "hm")]),
        (
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": it} for it in "ab"]},
            [("reasoning", "a\n\nb")],
        ),
        ({"type": "reasoning_content", "reasoning_content": {"text": "hm"}}, [("reasoning", "hm")]),
        (content.create_image_block(base64="AAAA", mime_type="image/png"), [("image", "AAAA")]),
        (
            {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}},
            [("image", "AAAA")],
        ),
        (
            {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}},
            [("image", "data:image/png;base64,AA")],
        ),
        ({"type": "image_url", "image_url": "https://example.com/a.png"}, [("file", "image")]),
        (content.create_image_block(base64="AAAA", mime_type="image/svg+xml"), [("file", "image")]),
        (content.create_image_block(file_id="f1"), [("file", "image, kept by the provider as f1")]),
        (content.create_file_block(base64="AAAA", mime_type="application/pdf", filename="a.pdf"), [("file", "a.pdf")]),
        (
            {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AA"}},
            [("file", "a.pdf")],
        ),
        (content.create_plaintext_block("words", title="notes"), [("plain", "notes")]),
        ({"type": "document", "source": {"type": "text", "data": "words"}}, [("plain", "document")]),
        (
            content.create_text_block("so", annotations=[content.create_citation(url="https://a.b", title="T")]),
            [("text", "so"), ("citation", "T")],
        ),
        (
            {
                "type": "text",
                "text": "so",
                "citations": [{"type": "char_location", "cited_text": "x", "document_title": "T"}],
            },
            [("text", "so"), ("citation", "T")],
        ),
        ({"type": "refusal", "refusal": "no"}, [("refusal", "no")]),
        ({"type": "server_tool_use", "name": "web_search", "input": {"q": "a"}, "id": "s"}, [("call", "web_search")]),
        ({"type": "something_new", "a": 1}, [("data", "something new")]),
    ],
)
def test_a_block_shows_as_what_it_is(block, expected):
    assert parts(chat_messages.read(stored(AIMessage([block])), "")) == expected


@pytest.mark.parametrize(
    "copy",
    [
        {"type": "tool_use", "id": "1", "name": "look", "input": {"what": "a"}},
        {"type": "function_call", "call_id": "1", "id": "fc", "name": "look", "arguments": '{"what": "a"}'},
    ],
)
def test_a_call_shows_once_and_is_edited_in_the_copy_that_runs(copy):
    (call,) = chat_messages.read(stored(AIMessage([copy], tool_calls=[CALL])), "/m").parts
    assert (call.label, call.arguments, call.path) == ("look", 'what="a"', "/m/tool_calls/0/args")


def test_openais_own_dict_has_its_calls_and_its_reasoning():
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    reply = {"role": "assistant", "content": None, "reasoning_content": "hm", "tool_calls": [call]}
    assert parts(chat_messages.read(stored(reply), "")) == [("reasoning", "hm"), ("call", "look")]


def test_failed_rejected_and_invalid_calls_are_told_apart():
    results = [ToolMessage(it, tool_call_id="1", status="error") for it in ("Boom", "A person rejected this call.")]
    assert [chat_messages.read(stored(it), "").tag for it in results] == ["failed", "rejected"]
    invalid = AIMessage("", invalid_tool_calls=[{"name": "look", "args": "{", "id": "1", "error": None}])
    assert [(it.arguments, it.tag) for it in chat_messages.read(stored(invalid), "").parts] == [("{", "not valid")]


def steps(step):
    return [(it.role, it.tag, parts(it)) for it in memory_steps.read(stored(step), "")]


def action(**fields):
    return ActionStep(1, Timing(0), **fields)


def test_each_step_of_a_memory_shows_as_what_it_is():
    ((role, _, (task, picture)),) = steps(TaskStep("Add.", [Image.new("RGB", (2, 2))]))
    assert (role, task, picture[0]) == ("user", ("text", "Add."), "image")
    assert steps(PlanningStep([], None, "First…", Timing(0))) == [("model", "plan", [("text", "First…")])]
    reply = "Thought: Easy.\n<code>\nf(1)\n</code> Done."
    assert steps(
        action(model_output=reply, code_action="f(1)", observations="2", action_output="two", is_final_answer=True)
    ) == [
        ("model", "", [("thought", "Easy.\n\n Done."), ("code", "f(1)")]),
        ("output", "", [("plain", "2")]),
        ("answer", "", [("text", "two")]),
    ]
    assert steps(action(tool_calls=[ToolCall("look", {}, "1")], error=AgentExecutionError("Boom", QUIET))) == [
        ("model", "", [("call", "look")]),
        ("tool", "failed", [("error", "Boom")]),
    ]
    assert steps(action(error=AgentMaxStepsError("Enough", QUIET), action_output="a guess"))[-1][2] == [
        ("text", "a guess")
    ]


def test_a_reply_whose_code_cannot_be_set_apart_is_shown_whole():
    reply = "<code>\na = 1\n</code>\nand\n<code>\nb = 2\n</code>"
    assert steps(action(model_output=reply, code_action="a = 1\n\nb = 2"))[0][2][0] == ("thought", reply)


@pytest.mark.parametrize(
    ("old", "new", "sources", "changed", "removed"),
    [
        ("a b", "a b c", [0, 1, None], set(), 0),
        ("a b c d", "s d e", [None, 3, None], set(), 3),
        ("a b c", "a B c", [0, 1, 2], {1}, 0),
        ("a b c", "B c", [1, 2], {0}, 1),
        ("a b", "", [], set(), 2),
    ],
)
def test_a_step_adds_changes_and_removes_messages(old, new, sources, changed, removed):
    start = [HumanMessage("same", id=str(it)) for it in range(70)]
    lists = [stored([*start, *(HumanMessage(it, id=it.lower()) for it in side.split())]) for side in (old, new)]
    found = list_changes.between(*lists)
    assert [found.source(70 + it) for it in range(len(sources))] == [it if it is None else 70 + it for it in sources]
    assert ({it - 70 for it in found.changed}, found.removed) == (changed, removed)
