"""The tools that a coding agent gets over MCP.

None can decide an approval, trust a file or let a tool run for real: their fields have no way to say so.
"""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from debugger.terminal import acting, reading
from debugger.terminal.connection import Api, given
from debugger.terminal.reports import Report
from debugger.terminal.waiting import Patience

_RUN = "The start of a run's id, its name, or `last`."
_CHECK = (
    "True for a good run: a CEL expression over `output`, `state` and `calls`, as in"
    ' `!calls.exists(c, c.name == "refund")`, or FILE.py:FUNCTION.'
)


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Tool(Fields):
    tool: ClassVar[str]
    only_reads: ClassVar[bool] = False
    needs_server: ClassVar[bool] = True

    def files(self) -> list[str]:
        named = (getattr(self, name, None) or "" for name in ("file", "run", "other"))
        return list(dict.fromkeys(it for it in named if it.endswith(".forkpoint")))

    def act(self, api: Api, patience: Patience) -> Report:
        raise NotImplementedError

    def some(self, *names: str) -> dict[str, Any]:
        return given({name: getattr(self, name) for name in names})


class _Reading(Tool):
    only_reads, needs_server = True, False


class _OfFiles(_Reading):
    file: str | None = Field(None, pattern=r"\.forkpoint$", description="Read the runs of this .forkpoint file.")


class ListAgents(_Reading):
    """Lists the agents, and why any does not load."""

    tool = "list_agents"

    def act(self, api: Api, patience: Patience) -> Report:
        return reading.agents(api)


class ListRuns(_OfFiles):
    """Lists runs, newest first."""

    tool = "list_runs"
    agent: str | None = None
    status: str | None = None
    text: str | None = Field(None, description="Words in the name, the input, the outcome or the error.")
    called: str | None = Field(None, description="A tool that the run called.")
    since: str | None = Field(None, description="Such as 30m, 24h or 7d.")
    experiment: str | None = Field(None, description="Lists the forks of this experiment.")
    offset: int = 0

    def act(self, api: Api, patience: Patience) -> Report:
        filters = self.some("agent", "status", "text", "since", "experiment", "offset")
        return reading.runs(api, {**filters, "tool": self.called, "limit": 20})


class ShowRun(_OfFiles):
    """Gives a run's outline: the input, a line for each step, errors, the outcome and the cost. Start here, and then
    give one of `at`, `call` and `steps` to go deeper."""

    tool = "show_run"
    run: str = Field(description=f"{_RUN} Or a .forkpoint file.")
    at: int | None = Field(None, description="A checkpoint: its step, its changes and its state.")
    call: int | None = Field(None, description="A call: the prompt and the tools, or the arguments, and the result.")
    steps: str | None = Field(None, description="FIRST-LAST: these steps, with nothing folded.")
    path: str | None = Field(None, description="A JSON Pointer into the state, or into a call's /request or /result.")
    offset: int = Field(0, description="With `path`: from this item or character on.")

    def act(self, api: Api, patience: Patience) -> Report:
        return reading.show(api, self.run, reading.Part(**self.some("at", "call", "steps", "path", "offset")))


class CompareRuns(_OfFiles):
    """Says how two runs differ, or a fork and its parent."""

    tool = "compare_runs"
    run: str = Field(description=_RUN)
    other: str | None = None

    def act(self, api: Api, patience: Patience) -> Report:
        return reading.compare(api, self.run, self.other)


class Wait(Tool):
    """Waits for a run, an experiment or a search that is still going, and gives its result."""

    tool, only_reads = "wait", True
    run: str = Field(description=f"{_RUN} Or the whole id of an experiment or a search.")

    def act(self, api: Api, patience: Patience) -> Report:
        return acting.wait(api, self.run, patience)


class StartRun(Tool):
    """Starts a run, which calls real models. It waits for a person before each tool that is not always allowed."""

    tool = "start_run"
    agent: str
    message: str | None = Field(None, description="A user's message, or a smolagents task.")
    input: dict[str, Any] | None = Field(None, description="In place of `message`: the whole input.")
    config: dict[str, Any] | None = None
    context: dict[str, Any] | None = None

    def act(self, api: Api, patience: Patience) -> Report:
        options = {**self.some("config", "context"), "guarded": True}
        return acting.start(api, self.agent, self.message, self.input, options, patience)


class Edit(Fields):
    op: Literal["replace", "add", "remove"] = "replace"
    path: str = Field(description="A JSON Pointer, such as /order/amount.")
    value: Any = None


class Replacement(Fields):
    old: str
    new: str


class _Changing(Tool):
    run: str = Field(description=_RUN)
    at: int | None = Field(None, description="The checkpoint to go on from.")
    call: int | None = Field(None, description="In place of `at`: the edits change this call's result.")
    edits: list[Edit] = Field([], description="To the state at that checkpoint.")
    prompt: list[Replacement] = Field([], description="Texts to replace in system prompts and tools' descriptions.")
    model: str | None = Field(None, description="NAME or PROVIDER:NAME.")
    without_tools: list[str] = Field([], description="Tools that the model is not offered.")
    node: str | None = Field(None, description="Applies `prompt`, `model` and `without_tools` only there.")
    stubs: dict[str, Any] = Field({}, description="By tool, the result that every call of it gets.")
    reroute: bool = Field(False, description="Choose the next nodes again, from the edited state.")
    config: dict[str, Any] | None = None
    context: dict[str, Any] | None = None
    code: Literal["today", "recorded"] | None = None

    def changes(self) -> acting.Changes:
        same = self.some(
            "at", "call", "model", "without_tools", "node", "stubs", "reroute", "config", "context", "code"
        )
        edits = [{"op": it.op, **it.model_dump(exclude_unset=True)} for it in self.edits]
        return acting.Changes(**same, edits=edits, prompt=[(it.old, it.new) for it in self.prompt])


class ForkRun(_Changing):
    """Goes on from a checkpoint with your changes, on today's source, and says how that differs from the run. Models
    are called for real. A tool call that was recorded gets its result, and a new one waits for a person or a stub."""

    tool = "fork_run"

    def act(self, api: Api, patience: Patience) -> Report:
        return acting.fork(api, self.run, self.changes(), {}, patience)


class RunExperiment(_Changing):
    """Forks `n` times with your changes and `n` times without, and counts the forks that pass the check. With no
    change, it measures today's source against the recorded one. A new tool call gets the nearest recorded result."""

    tool = "run_experiment"
    check: str = Field(description=_CHECK)
    n: int = 10

    def act(self, api: Api, patience: Patience) -> Report:
        return acting.experiment(api, self.run, self.changes(), self.some("check", "n"), patience)


class FindDecidingStep(Tool):
    """Forks a long run that ended badly from chosen checkpoints, to find the step after which it cannot go well."""

    tool = "find_deciding_step"
    run: str = Field(description=_RUN)
    check: str = Field(description=_CHECK)
    forks: int | None = Field(None, description="The most forks. 100 by default.")
    dollars: float | None = Field(None, description="The most that they may cost. 5 by default.")

    def act(self, api: Api, patience: Patience) -> Report:
        return acting.bisect(api, self.run, {"check": self.check, "budget": self.some("forks", "dollars")}, patience)


class SaveTest(Tool):
    """Writes a run into the project's tests, as a file that pytest collects. With no checks, every step and call must
    stay the same. With checks, or from an experiment, the model is live and the checks must hold."""

    tool = "save_test"
    run: str = Field(description=f"{_RUN} Or the whole id of an experiment.")
    name: str = Field(description="Of the test's file.")
    checks: list[str] = Field([], description=_CHECK)

    def act(self, api: Api, patience: Patience) -> Report:
        return acting.save_test(api, self.run, self.name, self.checks, {})


class Cancel(Tool):
    """Cancels a run, an experiment or a search."""

    tool = "cancel"
    run: str = Field(description=f"{_RUN} Or the whole id of an experiment or a search.")

    def act(self, api: Api, patience: Patience) -> Report:
        return acting.cancel(api, self.run)


_READING = ListAgents, ListRuns, ShowRun, CompareRuns, Wait
_ACTING = StartRun, ForkRun, RunExperiment, FindDecidingStep, SaveTest, Cancel
TOOLS: dict[str, type[Tool]] = {it.tool: it for it in (*_READING, *_ACTING)}
