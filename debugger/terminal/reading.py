"""The actions that change nothing."""

from dataclasses import asdict, dataclass
from typing import Any

from debugger.terminal import reports
from debugger.terminal.connection import Api, Query
from debugger.terminal.reports import Report
from forkpoint.errors import InvalidError


@dataclass(frozen=True)
class Part:
    """Of a run. With none of these it is the whole."""

    at: int | None = None
    call: int | None = None
    path: str | None = None
    steps: str | None = None
    offset: int = 0


def run_id(api: Api, name: str) -> str:
    return str(api.ask("GET", "/run-id", {"name": name})["id"])


def outline(api: Api, path: str, query: Query | None = None, max_chars: int | None = None) -> str:
    return str(
        api.ask("GET", f"/outlines{path}", {**(query or {}), "max_chars": max_chars, "flags": api.flags})["text"]
    )


def agents(api: Api) -> Report:
    listed = api.ask("GET", "/agents", {"limit": 1000})
    return Report(lambda: reports.of_agents(listed), lambda: listed)


def runs(api: Api, filters: Query, max_chars: int | None = None) -> Report:
    return Report(lambda: outline(api, "/runs", filters, max_chars), lambda: api.ask("GET", "/runs", filters))


def show(api: Api, name: str, part: Part, max_chars: int | None = None) -> Report:
    path = f"/runs/{run_id(api, name)}"

    def data() -> Any:
        if part.path is not None:
            return api.ask("GET", f"{path}/value", {"at": part.at, "call": part.call, "path": part.path})["value"]
        if part.steps:
            raise InvalidError("--steps has no JSON. GET /runs/ID/checkpoints lists the checkpoints.")
        inner = f"/calls/{part.call}" if part.call is not None else "" if part.at is None else f"/checkpoints/{part.at}"
        return api.ask("GET", path + inner)

    return Report(lambda: outline(api, path, asdict(part), max_chars), data)


def compare(api: Api, first: str, second: str | None, max_chars: int | None = None) -> Report:
    """One run is compared with its parent."""
    found = api.ask("GET", "/run-id", {"name": first})
    if not (second or found["parent"]):
        raise InvalidError(f"{first} is not a fork, so name a second run to compare it with.")
    sides = {"a": found["id"], "b": run_id(api, second)} if second else {"a": found["parent"], "b": found["id"]}
    return Report(lambda: outline(api, "/compare", sides, max_chars), lambda: api.ask("GET", "/compare", sides))
