"""Hears what a step sends on a socket outside any recorded call, as by SMTP or an unknown driver."""

from __future__ import annotations

import socket
import ssl
import sys
from types import FrameType
from typing import Any

from forkpoint.integrations import library_traffic
from forkpoint.integrations.patches import Patches
from forkpoint.recording import tracebacks
from forkpoint.recording.context import origin
from forkpoint.recording.kept_answers import KEPT
from forkpoint.recording.outside_effects import OutsideEffect
from forkpoint.recording.session import Session
from forkpoint.replay.loading_guard import LOADING

_PASSING_ON = ("socket.", "ssl.", "asyncio.", "anyio.", f"{__name__}.", f"{__package__}.compiled.")
# What these send is recorded or noted by other hooks.
_HEARD_ELSEWHERE = (
    *("httpcore.", "httpcore2.", "aiohttp.client_reqrep.", "aiohttp.http_writer.", "aiohttp.connector."),
    *("aiohttp.client_proto.", "asyncpg.", "psycopg.", "pymysql.", "redis.", "forkpoint."),
)
_PROTOCOLS = {"smtplib": "SMTP", "aiosmtplib": "SMTP", "ftplib": "FTP", "imaplib": "IMAP", "pymongo": "MongoDB"}
_DNS = 53


def patch(patches: Patches) -> None:
    for name in ("send", "sendall", "sendto", "sendmsg"):
        patches.replace(socket.socket, name, _heard(getattr(socket.socket, name), name))
    patches.replace(ssl.SSLSocket, "send", _heard(ssl.SSLSocket.send, "send"))


def _heard(original: Any, name: str) -> Any:
    def send(connection: Any, *args: Any, **kwargs: Any) -> Any:
        if (
            origin().task or KEPT.is_loading or LOADING.is_on or Session.has_guarded_fork_ended()
        ) and not origin().is_left_alone:
            _note(connection, args[-1] if name == "sendto" else None)
        return original(connection, *args, **kwargs)

    return send


def _note(connection: Any, address: Any) -> None:
    sender = _sender(sys._getframe())
    if sender is None or is_heard_elsewhere(sender):
        return
    module = str(sender.f_globals.get("__name__"))
    try:
        address = address or connection.getpeername()
    except OSError:  # nothing will be sent
        return
    if not address or address[1:2] == (_DNS,) or not (before := library_traffic.before_effect()):
        return
    if isinstance(address, tuple):
        host = getattr(connection, "server_hostname", None) or getattr(sender.f_locals.get("self"), "_host", None)
        address = f"{host if isinstance(host, str) and host else address[0]}:{address[1]}"
    package = module.partition(".")[0]
    who = f"{sender.f_code.co_name}()" if tracebacks.is_users(sender.f_code.co_filename) else module
    effect = OutsideEffect(f"{_PROTOCOLS.get(package, 'the socket')} at {address}", f"{who} sent data.")
    before(effect)


def is_heard_elsewhere(caller: FrameType) -> bool:
    """Whether another hook records or notes what that code sends."""
    if not (sender := _sender(caller)):
        return False
    is_known = f"{sender.f_globals.get('__name__')}.".startswith(_HEARD_ELSEWHERE)
    return is_known and not tracebacks.is_users(sender.f_code.co_filename)


def _sender(frame: FrameType | None) -> FrameType | None:
    """None if the event loop itself sends, which only goes on with what was noted when it began."""
    while frame and (module := f"{frame.f_globals.get('__name__')}.").startswith(_PASSING_ON):
        frame = None if module == "asyncio.events." else frame.f_back
    return frame
