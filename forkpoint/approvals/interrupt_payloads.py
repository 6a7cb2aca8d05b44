"""The interrupts that LangChain's middleware and Agent Inbox define, and the answer that each expects.

batch   {action_requests, review_configs}, one approval for each action    {decisions: [D, ...]}
call    {type: "tool_approval", name, args}                                D
inbox   {action_request, config}, bare or in a list                        [{type, args}, ...]
plain   anything else                                                      any value
"""

from __future__ import annotations

import json
from typing import Any

from forkpoint.approvals.decisions import DECISIONS, ApprovalRequest, Decision

TEXT_ONLY = ("batch", "call", "inbox")  # the forms in which a response reaches the graph as text
_INBOX = {"approve": "accept", "edit": "edit", "reject": "ignore", "respond": "response"}
_INBOX_FLAGS = {"approve": "allow_accept", "edit": "allow_edit", "reject": "allow_ignore", "respond": "allow_respond"}


def asks_in(value: Any, response_schema: Any) -> list[ApprovalRequest]:
    """A payload that only resembles a known one is a plain question, so that nothing in it is hidden."""
    try:
        asks = _known(value, response_schema)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        asks = []
    if asks and all(isinstance(ask.tool, str) and isinstance(ask.value, dict) and ask.allows for ask in asks):
        return asks
    return [ApprovalRequest("question", value, allows=("respond",), schema=response_schema, form="plain")]


def answer(asks: list[ApprovalRequest], verdicts: list[Decision]) -> Any:
    pairs = list(zip(asks, verdicts, strict=True))
    if asks[0].form == "batch":
        return {"decisions": [_middleware_decision(*pair) for pair in pairs]}
    if asks[0].form == "inbox":
        return [_inbox_response(*pair) for pair in pairs]
    return _middleware_decision(*pairs[0]) if asks[0].form == "call" else verdicts[0].value


def decisions_in(asks: list[ApprovalRequest], given: Any) -> list[tuple[str, Any, str]]:
    """The reverse of `answer`, for JSON: each decision, its value and its reason. What fits no form is a response."""
    form, words = asks[0].form, {word: name for name, word in _INBOX.items()}
    try:
        if form == "inbox":
            named = [(words[it["type"]], it.get("args")) for it in (given if isinstance(given, list) else [given])]
            return [
                (name, it["args"] if name == "edit" else it if name == "respond" else None, "") for name, it in named
            ]
        if form != "plain":
            return [_from_middleware(it) for it in (given["decisions"] if form == "batch" else [given])]
    except (AttributeError, KeyError, TypeError):
        pass
    return [("respond", given, "")] * len(asks)


def _from_middleware(given: dict[str, Any]) -> tuple[str, Any, str]:
    if given["type"] == "edit":
        return "edit", given["edited_action"]["args"], ""
    message = given.get("message")
    return {
        "approve": ("approve", None, ""),
        "respond": ("respond", message, ""),
        "reject": ("reject", None, str(message or "")),
    }[given["type"]]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _known(value: Any, response_schema: Any) -> list[ApprovalRequest]:
    if isinstance(value, dict) and "action_requests" in value:
        configs = {config["action_name"]: config for config in value["review_configs"]}
        return [_batched(request, configs[request["name"]]) for request in value["action_requests"]]
    if isinstance(value, dict) and value.get("type") == "tool_approval":
        allows, schema = _per_call(response_schema)
        return [ApprovalRequest("tool", value["args"], value["name"], allows, schema, _description(value), "call")]
    return [_inbox(item) for item in (value if isinstance(value, list) else [value])]


def _batched(request: dict[str, Any], config: dict[str, Any]) -> ApprovalRequest:
    allows = tuple(name for name in DECISIONS if name in config["allowed_decisions"])
    return ApprovalRequest(
        "tool", request["args"], request["name"], allows, config.get("args_schema"), _description(request), "batch"
    )


def _per_call(schema: Any) -> tuple[tuple[str, ...], Any]:
    """The decisions that the response schema has a branch for, and the schema of an edit's arguments."""
    if not isinstance(schema, dict):
        return DECISIONS, None
    known = schema.get("$defs", {})

    def resolved(part: dict[str, Any]) -> Any:
        return known[part["$ref"].rpartition("/")[2]] if "$ref" in part else part

    branches = [resolved(part)["properties"] for part in schema.get("oneOf") or schema.get("anyOf") or [schema]]
    by_name = {branch["type"]["const"]: branch for branch in branches}
    allows = tuple(name for name in DECISIONS if name in by_name)
    if "edit" not in by_name:
        return allows, None
    return allows, {**resolved(resolved(by_name["edit"]["edited_action"])["properties"]["args"]), "$defs": known}


def _inbox(item: dict[str, Any]) -> ApprovalRequest:
    request, config = item["action_request"], item["config"]
    allows = tuple(name for name, flag in _INBOX_FLAGS.items() if config.get(flag))
    return ApprovalRequest("tool", request["args"], request["action"], allows, None, _description(item), "inbox")


def _description(item: dict[str, Any]) -> str:
    """Without the tool's name and arguments, which LangChain's middleware adds and an approval shows for itself."""
    return str(item.get("description") or "").removesuffix(f"\n\nTool: {item.get('name')}\nArgs: {item.get('args')}")


def _middleware_decision(ask: ApprovalRequest, decided: Decision) -> dict[str, Any]:
    details: dict[str, Any] = {}
    if decided.decision == "edit":
        details = {"edited_action": {"name": ask.tool, "args": decided.value}}
    elif decided.decision == "respond":
        details = {"message": as_text(decided.value)}
    elif decided.decision == "reject" and decided.reason:
        details = {"message": decided.reason}
    return {"type": decided.decision, **details}


def _inbox_response(ask: ApprovalRequest, decided: Decision) -> dict[str, Any]:
    args: Any = None
    if decided.decision == "edit":
        args = {"action": ask.tool, "args": decided.value}
    elif decided.decision == "respond":
        args = as_text(decided.value)
    return {"type": _INBOX[decided.decision], "args": args}
