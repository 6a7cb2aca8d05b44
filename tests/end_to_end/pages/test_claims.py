"""What a screen says of two runs, a search, a fork or a breakpoint is true."""

import datetime
import uuid
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePosixPath
from urllib.parse import quote

import pytest
from claiming import Colour, SlackMessage
from langchain_core.messages import AIMessage, ToolMessage
from smolagents.memory import ActionStep, ToolCall
from smolagents.monitoring import Timing, TokenUsage

from forkpoint import pointers
from forkpoint.expressions.expression import Expression, ExpressionResult
from forkpoint.replay import message_ids
from forkpoint.store.postgres.connection import Database
from forkpoint.values import volatile_fields
from forkpoint.values.comparison import ValueComparer
from tests.support.product import replace, until


class Reply(AIMessage):
    """A subclass whose name says nothing."""


@pytest.fixture
def stored(product):
    database = Database(product.database)
    yield lambda value: database.codec.read(database.codec.encoder().exact(value))
    database.connection.close()


def differing(stored, make, rules):
    found = ValueComparer(rules=rules).differences(stored(make(1)), stored(make(2)))
    return [pointers.join(change.path) for change in found]


@pytest.mark.parametrize("rules", [volatile_fields.OF_A_RUN, volatile_fields.OF_A_REPLY], ids=["replay", "compare"])
def test_a_field_of_the_users_own_differs_whatever_its_name(stored, rules):
    def make(n):
        return {
            "action": [{"id": n}],
            "token_usage": n,
            "tool_call_id": n,
            "row": {"role": "admin", "content": "x", "id": n, "response_metadata": n},
            "slack": SlackMessage(str(n), "hi", n),
            "call": AIMessage("", tool_calls=[{"name": "f", "id": "a", "args": {"action": [{"id": n}]}}]),
            "result": ToolMessage([{"id": n}], tool_call_id="a", artifact={"token_usage": n}),
        }

    assert differing(stored, make, rules) == [
        *("/action/0/id", "/token_usage", "/tool_call_id", "/row/id", "/row/response_metadata", "/slack/id"),
        *(
            "/slack/timing",
            "/call/tool_calls/0/args/action/0/id",
            "/result/content/0/id",
            "/result/artifact/token_usage",
        ),
    ]


def test_the_libraries_own_ids_timings_and_counts_do_not_differ(stored):
    def make(n):
        usage = {"input_tokens": n, "output_tokens": n, "total_tokens": 2 * n}
        calls = [{"name": "f", "id": str(n), "args": {}}]
        return [
            Reply("", id=str(n), tool_calls=calls, usage_metadata=usage, response_metadata={"n": n}),
            ToolMessage("", id=str(n), tool_call_id=str(n)),
            ActionStep(1, Timing(n), tool_calls=[ToolCall("f", {}, str(n))], token_usage=TokenUsage(n, n)),
        ]

    assert differing(stored, make, volatile_fields.OF_A_REPLY) == []
    assert differing(stored, lambda n: [Reply("", id=str(n)), ActionStep(1, Timing(n))], volatile_fields.OF_A_RUN) == []


def test_what_a_tool_read_keeps_all_of_a_class_that_is_only_named_like_a_message(stored):
    own, message = stored(SlackMessage("1", "hi", 5)).json(), stored(Reply("hi", id="1")).json()
    assert message_ids.taken_out(own, []) == own and "id" not in message_ids.taken_out(message, [])


def test_compare_finds_the_users_own_ids_in_state_and_output(product, case):
    a, b = (case("claiming.shop", {"own": {"action": [{"id": n}], "token_usage": n}}).wait("finished") for n in (1, 2))
    found = product.ask("GET", f"/compare?a={a.id}&b={b.id}")
    assert (found["first_difference"], found["same_output"]) == (0, False)


@pytest.mark.parametrize(
    "text",
    [
        "state.price > 100 && state.price == 120.5 && state.round == 100 && state.third < 0.34 && state.far > 1e300",
        "state.colour == 'red' && state.colour.startsWith('r') && size(state.colour) == 3 && state.colour in ['red']",
        "state.day == '2025-05-01' && state.day < '2025-06-01' && timestamp(state.at).getFullYear() == 2025",
        "state.wait == 90 && state.path.endsWith('.txt') && state.key.startsWith('0000')",
        "state.rows.exists(r, r.price > 2 && r.value == 7 && r.colour == 'red') && sum(state.prices) == 3.0",
        "state.colour.value == 'red' && state['price']['value'] == '120.50' && state.rows[0].colour.value == 'red'",
        "state.colours.filter(c, true).all(c, c.value == 'red') && state.rows[size(state.rows) - 1].price == 3",
        "state.colours.all(c, c.value == 'red') && state.colours[0].value == 'red' && state.price > 100",
    ],
)
def test_an_expression_sees_values_as_state_shows_them(stored, text):
    state = {
        "price": Decimal("120.50"),
        "round": Decimal(100),
        "third": Fraction(1, 3),
        "far": float("inf"),
        "colour": Colour.RED,
        "day": datetime.date(2025, 5, 1),
        "at": datetime.datetime(2025, 5, 1, tzinfo=datetime.UTC),
        "wait": datetime.timedelta(seconds=90),
        "path": PurePosixPath("/a.txt"),
        "key": uuid.UUID(int=0),
        "rows": [{"price": Decimal(3), "value": 7, "colour": Colour.RED}],
        "prices": [Decimal(1), Decimal(2)],
        "colours": [Colour.RED],
    }
    with Expression(text, ["state"]) as expression:
        assert expression.test({"state": stored(state)}) == ExpressionResult(True)


def test_search_a_breakpoint_and_a_check_agree_on_those_values(product, case):
    text = 'state.price > 100 && state.colour == "red" && state.day == "2025-05-01"'
    run = case("claiming.shop", options={"break_when": text}).wait("paused").do("resume").wait("finished")
    assert [it["number"] for it in product.items(f"{run.path}/checkpoints?where={quote(text)}")] == [2, 3]
    started = product.ask("POST", f"{run.path}/checkpoints/2/experiment", {"n": 1, "check": text}, 201)
    until(lambda: product.ask("GET", f"/experiments/{started['id']}")["edited"]["counts"]["passed"])


def test_text_is_found_in_any_case_in_any_alphabet(product, case):
    run = case("claiming.shop").wait("finished")
    product.ask("PUT", f"{run.path}/name", {"name": "ÉCOLE Straße ΟΔΟΣ 100%"})
    for word, is_there in {"école": 1, "STRASSE": 1, "οδος": 1, "100%": 1, "ecole": 0, "É%E": 0, "1_0%": 0}.items():
        in_logs = [it["found_in"] for it in product.items(f"{run.path}/checkpoints?text={quote(word)}")]
        listed = [it["id"] for it in product.items(f"/runs?text={run.id}+{quote(word)}")]
        assert (in_logs, listed) == ([["logs"]] * is_there, [run.id] * is_there), word


@pytest.mark.parametrize(
    ("rows", "values", "label"),
    [([1, 2, 3], [2, 3], "rows.0=2 +1"), ([{"id": 1}, {"id": 2}], [{"id": 3}, {"id": 4}], "id=3 +1")],
)
def test_a_fork_that_replaced_values_is_not_labelled_removed(product, case, rows, values, label):
    run = case("claiming.shop", {"rows": rows}).wait("finished")
    fork = run.fork(2, *(replace(f"/rows/{at}", value) for at, value in enumerate(values))).wait("finished")
    assert product.sql("select edit from runs_run where id = %s", fork.id) == [(label,)]


def test_a_breakpoint_on_no_node_gets_a_warning(product, case):
    run = case("claiming.shop", options={"breakpoints": ["ship", "shpi"]}).wait("paused")
    assert run["warnings"] == ["The breakpoint on 'shpi' matches no node so far. Did you mean 'ship'?"]
    with product.signed_in() as pages:
        page = pages.get(f"{run.path}/").text
    assert "a breakpoint matches nothing" in page and "matches no node" in page and "a held name" not in page
    run.do("cancel")


def test_only_an_agents_own_action_has_ids_that_do_not_differ(stored):
    a, b = (stored({"action": [{"id": n}], "variables": {"action": [{"id": n}]}}) for n in "12")
    found = ValueComparer(rules=volatile_fields.OF_A_REPLY).differences(a, b, rule=volatile_fields.AGENT_STATE)
    assert [pointers.join(change.path) for change in found] == ["/variables/action/0/id"]
