"""Texts in the API's answers and in exports that have a fixed form, or one of a few values.

Each is a plain `str` to mypy and at run time. Only the OpenAPI document reads the rest.
"""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import WithJsonSchema
from pydantic_core import core_schema

from forkpoint.approvals import decisions
from forkpoint.masking import restorer
from forkpoint.replay import replay_options
from forkpoint.store import calls, files, source
from runs.actions import code_choice
from runs.bisecting import search
from runs.experiments import results
from runs.models import Status
from runs.queries import approvals
from runs.source import excerpts


class OneOf:
    """An enum with this name in the document."""

    def __init__(self, name: str, values: Iterable[str]) -> None:
        self._name, self._values = name, list(values)

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.literal_schema(self._values, ref=self._name)


Id = Annotated[str, WithJsonSchema({"type": "string", "format": "uuid"})]
Time = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]

AgentKind = Annotated[str, OneOf("AgentKind", ["langgraph", "smolagents"])]
RunStatus = Annotated[str, OneOf("RunStatus", (it for it in Status.values if it != Status.DRAFT))]
Origin = Annotated[str, OneOf("Origin", ["original", "fork", "import"])]
Code = Annotated[str, OneOf("Code", [code_choice.TODAY, code_choice.RECORDED])]
ModelMode = Annotated[str, OneOf("ModelMode", replay_options.MODEL_MODES)]
ToolMode = Annotated[str, OneOf("ToolMode", replay_options.MODES)]
SecretChoice = Annotated[str, OneOf("SecretChoice", restorer.CHOICES)]

CallKind = Annotated[str, OneOf("CallKind", (it.value for it in calls.CallKind))]
CallSource = Annotated[str, OneOf("CallSource", ["live", "cached", "recorded", "stub"])]
CallStatus = Annotated[str, OneOf("CallStatus", ["running", "finished", "failed", "stopped"])]

ApprovalKind = Annotated[
    str, OneOf("ApprovalKind", ["tool", "node", "code", "plan", "question", "unrecorded", "in_doubt"])
]
ApprovalStatus = Annotated[str, OneOf("ApprovalStatus", approvals.STATUSES)]
DecisionKind = Annotated[str, OneOf("DecisionKind", [*decisions.DECISIONS, decisions.REUSE])]

FoundIn = Annotated[str, OneOf("FoundIn", ["state", "calls", "prompt", "logs", "step", "note"])]
Cause = Annotated[str, OneOf("Cause", ["step", "input", "edit", "unknown"])]
Likeness = Annotated[str, OneOf("Likeness", ["same", "files", "state", "step", "only_a", "only_b"])]

FileKind = Annotated[str, OneOf("FileKind", [files.FILE, files.FOLDER, files.LINK])]
FileChangeKind = Annotated[str, OneOf("FileChangeKind", ["created", "changed", "deleted", "rewritten"])]
SourceChangeKind = Annotated[str, OneOf("SourceChangeKind", ["changed", "deleted"])]
SourceRole = Annotated[
    str, OneOf("SourceRole", [source.NODE, source.ROUTER, source.TOOL, excerpts.FAILURE, excerpts.AGENT])
]

ExperimentStatus = Annotated[str, OneOf("ExperimentStatus", ["running", "finished", "failed", "cancelled"])]
Outcome = Annotated[str, OneOf("Outcome", [*results.OUTCOMES, *results.GOING])]
Verdict = Annotated[str, OneOf("Verdict", ["better", "worse", "chance", "open", "unchecked"])]
Finding = Annotated[str, OneOf("Finding", (it.value for it in search.Finding))]
BudgetPart = Annotated[str, OneOf("BudgetPart", ["forks", "dollars"])]
TryStatus = Annotated[str, OneOf("TryStatus", ["running", "finished"])]
ReplyStatus = Annotated[str, OneOf("ReplyStatus", ["running", "finished", "failed"])]
