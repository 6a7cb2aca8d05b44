"""The fork panel's sentence about the outside world, against the table of modes in docs/replay.md."""

from debugger.showing.fork_effects import describe
from forkpoint.store.run_options import ReplayOptions

RECORDED = [("refund", 2), ("mail", 1)]


def effects(allowed=(), held=(), **options):
    return describe(ReplayOptions(**{"tools": "guarded", **options}), RECORDED, list(allowed), list(held))


def test_by_default_tools_are_reused_or_ask_and_models_run():
    found = effects()
    assert (found.reused, found.asks) == (
        "3 recorded calls of refund and mail",
        "any new call that could change something",
    )
    assert found.real == "model calls, new GET requests and the steps' own code" and not found.is_unguarded


def test_live_tools_reuse_nothing():
    found = effects(tools="live")
    assert (found.reused, found.asks, found.is_unguarded) == ("", "", True) and "even one that ran before" in found.real


def test_a_strict_replay_runs_no_call_even_of_an_allowed_tool():
    assert effects(["refund"], models="strict", tools="strict").real == "the steps' own code"
    assert "new requests" in effects(models="strict", tools="strict", allow_network=True).real


def test_each_exception_is_named():
    found = effects(["search"], ["notify"], by_tool={"refund": "live", "mail": {"stub": "sent"}, "wipe": "ask"})
    assert (found.reused, found.stubbed, found.is_unguarded) == ("", "mail", True)
    assert found.asks.startswith("notify and wipe and any other new call")
    assert "every call of refund, new calls of search" in found.real


def test_a_held_tool_asks_even_if_it_is_allowed():
    found = effects(["refund"], ["refund"])
    assert found.asks.startswith("refund and any other") and "refund" not in found.real
