import pytest

from forkpoint.errors import InvalidError
from forkpoint.overrides import override, prompt_parts


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"model": "a"}, "overrides is a list"),
        (["a"], r"overrides\[0\]: An override is"),
        ([{"model": "a"}, {"modle": "a"}], r"overrides\[1\]: there is no 'modle'.*model"),
        ([{"model": "a", "options": {"seed": 1}}], "one change in each"),
        ([{"provider": "openai"}], "one change in each"),
        ([{"model": "a", "provider": "antropic"}], "no provider 'antropic'.*anthropic"),
        ([{"model": "a\0"}], "model is a name"),
        ([{"without_tool": "a", "node": 3}], "node is a name"),
        ([{"replace": {"old": "", "new": "b"}}], "old is empty"),
        ([{"replace": {"old": "a", "new": None}}], "replace is"),
        ([{"options": {"base_url": "http://elsewhere"}}], "base_url cannot be set.*own client"),
        ([{"options": {"tools": []}}], "without_tool"),
        ([{"model": "a"}] * 51, "at most 50"),
    ],
)
def test_a_wrong_override_is_refused_with_the_cause(given, words):
    with pytest.raises(InvalidError, match=words):
        override.checked(given)


@pytest.mark.parametrize(
    ("node", "fits"),
    [(None, True), ("model", True), ("tools", True), ("clerk", True), ("/tools/model", True), ("/model", False)],
)
def test_a_node_is_a_name_around_the_call_or_its_exact_place(node, fits):
    assert override.applies_at({"model": "a", "node": node}, ["tools", "model"], ["clerk"]) is fits


def test_the_words_show_where_two_long_texts_differ():
    start = "You are an assistant in a shop that sells lamps, and you are always "
    change = {"replace": {"old": f"{start}curt.", "new": f"{start}warm."}, "node": "/model"}
    assert override.words(change) == 'prompt: "…curt." → "…warm." in model'


def test_a_choice_of_the_dropped_tool_goes_with_it():
    tools = [{"type": "function", "function": {"name": it}} for it in "ab"]
    options = {"tools": list(tools), "tool_choice": tools[0], "parallel_tool_calls": False}
    assert not prompt_parts.drop_tool(options, "c") and prompt_parts.drop_tool(options, "a")
    assert options == {"tools": tools[1:], "parallel_tool_calls": False}
    assert prompt_parts.drop_tool(options, "b") and options == {}
