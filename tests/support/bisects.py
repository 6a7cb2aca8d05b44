"""Searching the agents of tests/agents/erring.py for their deciding step."""

from itertools import pairwise

from tests.support.product import until

SAID = "output.messages[size(output.messages) - 1].content"
# For each kind: the agent that serves it, its input, and where its output has the answer.
AGENTS = {
    "graph": ("erring", {}, "output.answer"),
    "twins": ("erring", {}, "output.answers[1]"),
    "stock": ("erring", {"messages": [["user", "Add up the ledger."]]}, SAID),
    "deep": ("erring", {"messages": [["user", "Add up the ledger."]]}, SAID),
    "code": ("erring-smol", {"task": "Add up the ledger."}, "output"),
    "calls": ("erring-smol", {"task": "Add up the ledger."}, "output"),
}
LIVE = {"read": "live"}  # a fork that reads the right entry makes a call that the run did not


def ledger_run(product, kind, entries, slip, **settings):
    agent, given, _ = AGENTS[kind]
    config = {"kind": kind, "entries": entries, "slip": slip, "recursion_limit": 1000, **settings}
    return product.start(agent, given, config=config).rest()


def unlucky_run(product, folder, kind, entries=3, slip=1, **settings):
    """One that reads the wrong entry, although none of its forks will."""
    (jinx := folder / "jinx").touch()
    run = ledger_run(product, kind, entries, slip, jinx=str(jinx), **settings)
    jinx.unlink()
    return run


def right_answer(entries):
    return f"sum={5 * entries * (entries - 1)}"


def check_for(kind, entries=3):
    return f'{AGENTS[kind][2]} == "{right_answer(entries)}"'


def slipped_at(run):
    """The checkpoint before the model call that asked for the wrong entry, or None."""
    calls = run.product.sql("select kind, gist, checkpoint from runs_call where run_id = %s order by id", run.id)
    return next((asked[2] for asked, (kind, gist, _) in pairwise(calls) if kind == "tool" and "99" in gist), None)


def start(run, check, expect=201, **body):
    return run.product.ask("POST", f"{run.path}/bisect", {"check": check, **body}, expect)


def ended(product, started, **patience):
    path = f"/bisects/{started['id']}"
    return until(lambda: (found := product.ask("GET", path))["finding"] and found, "the search to end", **patience)
