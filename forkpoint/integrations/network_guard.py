"""Stops a strict replay whose step reaches for the network outside a call that a person allowed."""

from __future__ import annotations

import socket
import sys
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from forkpoint.integrations import library_traffic
from forkpoint.integrations.mcp import connections
from forkpoint.recording import tracebacks
from forkpoint.recording.activity import RunActivity
from forkpoint.recording.context import here
from forkpoint.recording.steps import Task

_EVENTS = ("socket.", connections.CALL_EVENT)


def guard(activity: RunActivity, refuse: Callable[[Task, str], NoReturn]) -> None:
    """`refuse` ends the run, since the step could catch an exception and go on as if it were offline."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if not event.startswith(_EVENTS) or not (address := _address(event, arguments)):
            return
        task = activity.task()
        if task is None or here().gets_token or _is_allowed(activity, None if here().is_carried else here().task):
            return
        if event == connections.CALL_EVENT or not library_traffic.is_libraries_own():
            refuse(task, _sentence(task, address, tracebacks.users_in(traceback.extract_stack())))

    sys.addaudithook(hear)


def _address(event: str, arguments: tuple[Any, ...]) -> str:
    """An MCP client may connect and list tools. It is its calls that count."""
    if event == connections.CALL_EVENT:
        return f"the MCP server {arguments[1]}, to call {arguments[0]},"
    if connections.is_own_traffic(event):
        return ""
    if event == "socket.getaddrinfo" and arguments[0] and arguments[1]:
        host, port = arguments[:2]
    elif event in ("socket.connect", "socket.sendto") and arguments[0].family in (socket.AF_INET, socket.AF_INET6):
        host, port = arguments[1][:2]
    else:
        return ""
    return f"{host.decode(errors='replace') if isinstance(host, bytes) else host}:{port}"


def _is_allowed(activity: RunActivity, task: Task | None) -> bool:
    """A thread with no context may belong to any call, and so may one that a step started."""
    allowed = {call.task for call in list(activity.live) if call.may_connect}
    if task is None:
        return bool(allowed)
    while task and task not in allowed:
        task = task.around
    return task is not None


def _sentence(task: Task, address: str, frames: list[traceback.FrameSummary]) -> str:
    where = f", at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
    return (
        f"The step {task.name} was about to open a network connection to {address} outside a recorded call{where}."
        " A strict replay stops there. Allow the network, or hold that node so that its recorded writes stand in."
    )
