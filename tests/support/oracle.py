"""Checks one generated agent against bare LangGraph: its recorded run, and an unedited fork of each checkpoint."""

import asyncio
import json
from collections import Counter

from generated import graphs
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

MOST_ROUNDS = 12


class NoOracleError(Exception):
    pass


def answer_to(question):
    if isinstance(question, str):
        return f"yes to {question}"
    if "action_requests" in question:
        return {"decisions": [{"type": "approve"} for _ in question["action_requests"]]}
    return {"type": "approve"}


def bare(seed, folder):
    """The input, the features, the ending, and whether anything was asked."""
    agent, given, world = graphs.compose(seed, folder)
    agent, config = agent.copy({"checkpointer": InMemorySaver(), "store": InMemoryStore()}), {"thread_id": "1"}
    entry, was_asked = json.loads(json.dumps(given)), False
    for _ in range(MOST_ROUNDS):
        output = asyncio.run(agent.ainvoke(entry, config)) if world.is_async else agent.invoke(entry, config)
        if not (asked := output.get("__interrupt__")):
            shown = json.loads(json.dumps(output, default=lambda it: it.model_dump()))
            return given, world.features, essence(shown), was_asked
        entry, was_asked = Command(resume={it.id: answer_to(it.value) for it in asked}), True
    raise NoOracleError("Bare LangGraph does not get past its questions.")


def essence(output):
    """Without ids and times."""
    kept = {key: it for key, it in output.items() if key != "model_route"}
    if "messages" in output:
        kept["messages"] = [
            [it["type"], it["content"], [[call["name"], call["args"]] for call in it.get("tool_calls", ())]]
            for it in output["messages"]
        ]
    if "files" in output:
        kept["files"] = {path: file["content"] for path, file in output["files"].items()}
    return kept


def ending(run):
    """Answers as the bare run was answered. The only call that a fork may ask about is one that had failed."""
    while run.rest()["status"] == "waiting":
        for asked in run.questions():
            if asked["kind"] == "question":
                body = {"decision": "respond", "value": answer_to(asked["value"])}
            elif asked["kind"] == "unrecorded":
                assert "failed when it was recorded" in asked["description"], asked
                body = {"decision": "reuse"}
            else:
                body = {"decision": "approve"}
            answer = run.product.send("POST", f"/approvals/{asked['id']}", body)
            assert answer.status_code == 200 or "withdrawn" in answer.text, answer.text
    return essence(run.wait("finished").output)


def lines(folder, book):
    return Counter((folder / book).read_text().splitlines() if (folder / book).exists() else ())


def check(product, seed, folder, choose=lambda numbers: numbers):
    """Returns the agent's features, and how many of how many checkpoints were forked."""
    plain, recorded = folder / "bare" / f"{folder.name}-{seed}", folder / "recorded" / f"{folder.name}-{seed}"
    for it in (plain, recorded):
        it.mkdir(parents=True)
    given, features, expected, was_asked = bare(seed, plain)

    run = product.start("case", given, config={"case": "generated.graphs.make", "seed": seed, "folder": str(recorded)})
    assert ending(run) == expected, "the recorded run"
    for book in ("effects", "prompts"):
        logs = lines(recorded, book), lines(plain, book)
        # After an answer, bare LangGraph makes a node's earlier calls again. Forkpoint does not.
        assert logs[0].keys() == logs[1].keys() and logs[0] <= logs[1] if was_asked else logs[0] == logs[1], logs

    effects, numbers = lines(recorded, "effects"), [row["number"] for row in run.checkpoints()]
    for number in (chosen := choose(numbers)):
        fork = run.fork(number)
        assert ending(fork) == expected, f"the fork {fork.id} of checkpoint {number}"
        assert lines(recorded, "effects") == effects, f"the fork {fork.id} of checkpoint {number}"
    return features, len(chosen), len(numbers)
