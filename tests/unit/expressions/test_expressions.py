"""CEL expressions: where they are wrong, what they read, and their limits."""

import contextlib
import json

import pytest

from forkpoint.errors import InvalidError, UnavailableError
from forkpoint.expressions import expression
from forkpoint.expressions.expression import Expression, ExpressionResult, TooCostlyError
from forkpoint.values.cells import Cells
from forkpoint.values.stored_value import Value

PLAIN = {"n": 3, "s": "Hi \ud800", "none": None, "l": [{"a": 1}, {"a": 2}], "d": {"x": 1, "y": {"z": 2}}, "b": 10**30}


def cell(data):
    if isinstance(data, dict):
        return ["dict", [[key, cell(item)] for key, item in data.items()]]
    return ["list", [cell(item) for item in data]] if isinstance(data, list) else data


def stored(content):
    return Value(content, Cells(lambda keys: pytest.fail(f"read {keys}")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state.n >", "column 10: it ends too soon"),
        ("state.n = 1", "column 9: = is not expected there. Write ==."),
        ("true ||\n stat.n > 1", "line 2, column 2: there is no variable 'stat'. Did you mean 'state'?"),
        ("state.s.startswith('a')", "column 9: there is no function 'startswith'. Did you mean 'startsWith'"),
        ("(" * 900 + "1" + ")" * 900, "nested too deeply"),
        ("1" + "+1" * 20_000, "1 to 2,000 characters"),
    ],
    ids=range(6),
)
def test_a_wrong_expression_says_where(text, message):
    with pytest.raises(InvalidError) as caught:
        expression.check(text, ["state"])
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "state.n > 2.5 && state.b > 1 && state.s.lowerAscii().startsWith('hi') && state.none == null",
        "state['d'].y.z == 2 && size(state.d) == 2 && state.l.size() == 2 && has(state.d.x) && !has(state.q)",
        "state.l.exists(state, state.a == 2) && 'n' in state && sum(state.l.map(i, i.a)) == 3",
        "r'\\' != '''it's''' // it's\n && state . n == 3 && state['\\x64'].x == 1",
        "size(state.l) == 2 && state.l[size(state.l) - 1].a == 2 && state.d['x' + ''] == 1",
    ],
)
def test_reading_only_the_named_parts_changes_no_answer(text):
    with Expression(text, ["state"]) as expression:
        assert expression.test_all([{"state": stored(cell(PLAIN))}, {"state": PLAIN}]) == [ExpressionResult(True)] * 2


def test_null_lacks_every_key_and_is_still_null():
    state = {"state": stored(cell(PLAIN))}
    with (
        Expression("state.none.x > 1", ["state"]) as lacking,
        Expression("state.none == null || state.none.x > 1", ["state"]) as guarded,
    ):
        assert (lacking.test(state), guarded.test(state)) == (ExpressionResult(missing="x"), ExpressionResult(True))


def test_a_missing_key_and_a_wrong_type_are_told_from_false_and_other_keys_are_not_read():
    states = [[["n", 1]], [["n", 9], ["big", {"#": "unread"}]], [], [["n", "9"]]]
    with Expression("state.n > 5", ["state"]) as expression:
        no, yes, missing, wrong = expression.test_all([{"state": stored(["dict", items])} for items in states])
    assert (no, yes, missing) == (ExpressionResult(False), ExpressionResult(True), ExpressionResult(missing="n"))
    assert "a type that it does not take" in wrong.error


@pytest.mark.parametrize(
    ("text", "limit"),
    [("l.all(a, l.all(b, l.all(c, true)))", ("SECONDS", 0.2)), ("size(l.map(a, s + s)) > 0", ("MEGABYTES", 200))],
)
def test_a_costly_expression_is_stopped_and_can_be_used_again(text, limit, monkeypatch):
    monkeypatch.setattr(expression, *limit)
    with Expression(text, ["l", "s"]) as compiled:
        with pytest.raises(TooCostlyError):
            compiled.test({"l": list(range(1000)), "s": json.dumps([0] * 100_000)})
        assert compiled.test({"l": [1], "s": ""}).is_true


def test_only_so_many_expressions_are_tried_at_once(monkeypatch):
    monkeypatch.setattr(expression, "TURN_SECONDS", 0)
    with contextlib.ExitStack() as turns:
        for _ in range(expression.AT_ONCE):
            turns.enter_context(expression.turn())
        with pytest.raises(UnavailableError, match="4 other expressions"):
            expression.check("true", ["state"])
    assert expression.check("true", ["state"]) == "true"
