"""The actions that start, stop or save something."""

import time
from dataclasses import dataclass, field
from typing import Any

from debugger.terminal import reading, reports, waiting
from debugger.terminal.connection import Api
from debugger.terminal.reports import Item, Report
from debugger.terminal.waiting import EXPERIMENTS, RUNS, SEARCHES, Patience, Work
from forkpoint.errors import InvalidError, NotFoundError, nearest
from forkpoint.overrides import providers

_LOADING_SECONDS = 45


@dataclass(frozen=True)
class Changes:
    """What a fork or an experiment changes, and where."""

    at: int | None = None
    call: int | None = None  # whose result the edits are to
    edits: list[Item] = field(default_factory=list)
    prompt: list[tuple[str, str]] = field(default_factory=list)  # each an old text and a new one
    model: str | None = None
    without_tools: list[str] = field(default_factory=list)
    node: str | None = None  # to which those three apply
    stubs: dict[str, Any] = field(default_factory=dict)
    live_tools: list[str] = field(default_factory=list)
    reroute: bool = False
    config: Any = None
    context: Any = None
    code: str | None = None

    def body(self) -> Item:
        overrides: list[Item] = [
            *({"replace": {"old": old, "new": new}} for old, new in self.prompt),
            *([providers.model_in(self.model)] if self.model else []),
            *({"without_tool": name} for name in self.without_tools),
        ]
        if self.node and not overrides:
            raise InvalidError("node says where a change of the prompt, the model or the tools applies. Give one.")
        fields = {
            "edits": self.edits,
            "overrides": [{**it, "node": self.node} if self.node else it for it in overrides],
            "by_tool": dict.fromkeys(self.live_tools, "live") | {name: {"stub": it} for name, it in self.stubs.items()},
            "reroute": self.reroute,
            "code": self.code,
        }
        settings = {"config": self.config, "context": self.context}
        return {name: it for name, it in fields.items() if it} | {
            name: it for name, it in settings.items() if it is not None
        }

    def checkpoint(self, api: Api, run: str) -> int:
        if (self.at is None) == (self.call is None):
            raise InvalidError("Give either at, the checkpoint to start from, or call, the one whose result to change.")
        if self.call is not None and not self.edits:
            raise InvalidError("Give the call's new result. To change anything else, use at with its checkpoint.")
        return int(api.ask("GET", f"/runs/{run}/calls/{self.call}")["checkpoint"] if self.at is None else self.at)


def start(api: Api, agent: str, message: str | None, given: Any, options: Item, patience: Patience) -> Report:
    if (message is None) == (given is None):
        raise InvalidError("Give either a message or the whole input as JSON. For no input, that is {}.")
    kind = _loaded(api, agent)["kind"]
    if message is not None:
        given = {"task": message} if kind == "smolagents" else {"messages": [{"role": "user", "content": message}]}
    run = api.ask("POST", "/runs", body={"agent": agent, "input": given, **options})
    return waiting.report(api, Work(RUNS, run["id"]), patience)


def fork(api: Api, name: str, changes: Changes, options: Item, patience: Patience) -> Report:
    run, body = reading.run_id(api, name), {**changes.body(), **options}
    place, notes = f"checkpoints/{changes.checkpoint(api, run)}", []
    if changes.call is not None:
        place = f"calls/{changes.call}"
    elif changes.edits:
        notes = _notes(api.ask("POST", f"/runs/{run}/{place}/preview", body=body), changes)
    made = api.ask("POST", f"/runs/{run}/{place}/fork", body=body)
    return waiting.report(api, Work(RUNS, made["id"]), patience, notes)


def experiment(api: Api, name: str, changes: Changes, options: Item, patience: Patience) -> Report:
    """With no change, it measures today's code against the recorded code."""
    run, body = reading.run_id(api, name), changes.body()
    number = changes.checkpoint(api, run)
    if not body.keys() - {"by_tool"}:
        body["baseline"] = {"code": "recorded"}
    body |= options | ({} if changes.call is None else {"call": changes.call})
    made = api.ask("POST", f"/runs/{run}/checkpoints/{number}/experiment", body=body)
    return waiting.report(api, Work(EXPERIMENTS, made["id"]), patience)


def bisect(api: Api, name: str, options: Item, patience: Patience) -> Report:
    made = api.ask("POST", f"/runs/{reading.run_id(api, name)}/bisect", body=options)
    return waiting.report(api, Work(SEARCHES, made["id"]), patience)


def wait(api: Api, name: str, patience: Patience) -> Report:
    return waiting.report(api, waiting.find(api, name), patience)


def cancel(api: Api, name: str) -> Report:
    work = waiting.find(api, name)
    found = api.ask("POST", f"{work.path}/cancel")
    return Report(lambda: f"{work.name} is {found['status']}.", lambda: found)


def save_test(api: Api, name: str, test: str, checks: list[Any], options: Item) -> Report:
    """With checks, or from an experiment, it is a behaviour test."""
    work = waiting.find(api, name)
    if work.kind == SEARCHES:
        raise InvalidError("A search cannot be saved as a test. Name a run or an experiment.")
    strength = {"strength": "behaviour"} if checks and work.kind == RUNS else {}
    saved = api.ask("POST", f"{work.path}/test", body={"name": test, "checks": checks, **strength, **options})
    return Report(lambda: reports.of_saved_test(saved), lambda: saved)


def _loaded(api: Api, name: str) -> Item:
    """An agent whose file has just been saved is being imported again."""
    deadline = time.monotonic() + _LOADING_SECONDS
    while True:
        agents: dict[str, Item] = {it["name"]: it for it in api.ask("GET", "/agents", {"limit": 1000})["items"]}
        if name not in agents:
            raise NotFoundError(f"There is no agent {name!r}. {nearest(name, agents)}")
        if not agents[name]["is_loading"] or time.monotonic() > deadline:
            return agents[name]
        time.sleep(0.2)


def _notes(preview: Item, changes: Changes) -> list[str]:
    notes = [*preview["warnings"], *(f"{it['path']} could not be restored." for it in preview["lost"])]
    if preview["rerouted"] is not None and not changes.reroute:
        other = ", ".join(preview["rerouted"]) or "its end"
        notes.insert(0, f"It ran the same nodes next as its parent. With reroute, this edit would lead to {other}.")
    return notes
