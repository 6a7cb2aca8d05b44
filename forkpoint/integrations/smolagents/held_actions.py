"""Holds an agent's code before it runs, and its plan before it is followed."""

from __future__ import annotations

from typing import Any

from smolagents import CodeAgent

from forkpoint.approvals.decisions import ApprovalRequest, Decision
from forkpoint.errors import InvalidError
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.integrations.smolagents import actions, internals


def code(session: GraphSession, agent: Any, reply: Any, action: Any) -> Decision | None:
    """After an edit, the verdict's value is the reply with the new code in it."""
    if not (session.run.policy.code and isinstance(action, str) and (task := session.activity.task())):
        return None

    def rewrite(edited: Any) -> Any:
        return actions.rewritten(reply, internals.syntax_of(agent), action, edited)[0]

    return session.holds.ask(task, ApprovalRequest("code", action), apply=rewrite)


def plan(session: GraphSession, planned: Any) -> None:
    """A rejection raises: an agent has nothing to do in place of its plan."""
    if not (session.run.policy.plan and (task := session.activity.task())):
        return
    text, task.said = str(planned.model_output_message.content or ""), str
    decided = session.holds.ask(task, ApprovalRequest("plan", text, allows=("approve", "edit", "reject")))
    if decided.decision == "reject":
        raise PermissionError(decided.refusal("the plan"))
    if decided.decision == "edit":
        before, found, after = planned.plan.rpartition(text) if text else ("", "", "")
        planned.plan = f"{before}{decided.value}{after}" if found else decided.value
        planned.model_output_message.content = decided.value


def refuse_unrecorded(session: GraphSession | None, agent: Any) -> None:
    """An agent that runs outside the recording cannot be held, so it must not run."""
    policy = session and session.run.policy
    if policy and ((policy.code and isinstance(agent, CodeAgent)) or (policy.plan and agent.planning_interval)):
        raise InvalidError(
            "Code or plans are held for approval, and an agent was started where Forkpoint cannot follow it."
            " Start it from a step, or from a thread that carries the step's context."
        )
