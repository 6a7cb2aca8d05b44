"""Posts a program's spool to FORKPOINT_SERVER, in a thread of its own. What is not sent stays for a later process."""

from __future__ import annotations

import _thread
import json
import os
import random
import ssl
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib import request
from urllib.parse import quote, urlsplit

from forkpoint.errors import InvalidError
from forkpoint.guest import activation, remote_server
from forkpoint.guest.remote_server import RemoteServer
from forkpoint.guest.unsent import Unsent
from forkpoint.store.spool import batches, folders

INTERVAL, HEARTBEAT, LOOK_AROUND, TIMEOUT, LONGEST_PAUSE, LONGEST_ASKED = 0.25, 15, 5, 30, 30, 600  # seconds
USUAL_REQUEST, LARGEST_REQUEST = 1_000_000, 32 << 20  # bytes
_TOO_LARGE = "One step had more data than the server takes in a request."
_RANDOM = random.SystemRandom()  # the program's own sequence must stay as it is


class _NotNowError(Exception):
    """The same can be sent again later."""

    def __init__(self, reason: str, seconds: float = 0) -> None:
        super().__init__(reason)
        self.seconds = seconds


class _Sender:
    def __init__(self, server: RemoteServer, spool: Path, own: Path) -> None:
        self._server, self._spool, self._own = server, spool, Unsent(own)
        self._opener: request.OpenerDirector | None = None
        self._dead: list[Path] = []
        self._size, self._said = USUAL_REQUEST, set[str]()
        self._heard_at, self._look_at = time.monotonic(), 0.0
        self._deadline: float | None = None  # set once the program is ending
        self._wake, self._is_done = threading.Event(), threading.Event()
        self._why_unsent = "It did not take them in time."
        self.pid, self.has_thread = os.getpid(), False

    def keep_sending(self) -> None:
        failures = 0
        while True:
            is_ending, asked = self._deadline is not None, 0.0
            try:
                pause, failures = 0 if self._send_some(is_ending) else INTERVAL, 0
                if pause and is_ending:
                    break
            except Exception as error:
                self._why_unsent, asked = _reason(error), getattr(error, "seconds", 0)
                failures = 0 if asked else min(failures + 1, 10)
                pause = asked or min(INTERVAL * 2**failures, LONGEST_PAUSE) * _RANDOM.uniform(0.5, 1)
                if is_ending and not asked:
                    break
            if not self._has_waited(pause, is_binding=bool(asked)):
                break
        self._is_done.set()

    def finish(self, seconds: float) -> None:
        if self._deadline is not None:
            return
        self._deadline = time.monotonic() + seconds
        self._wake.set()
        if not self.has_thread:
            self.keep_sending()
        self._is_done.wait(max(self._deadline - time.monotonic(), 0))
        if not self._said and Unsent(self._own.folder).next_ones(USUAL_REQUEST):
            self._say(
                "unsent",
                f"Some recordings have not reached {self._server.address}. {self._why_unsent}"
                f" They stay in {self._spool}, for the next process to send.",
            )

    def _has_waited(self, seconds: float, is_binding: bool) -> bool:
        """False if there is no time left. The program's end cuts a pause short, unless the server has asked for it."""
        until = time.monotonic() + seconds
        self._wake.wait(seconds)
        if self._deadline is None:
            return True
        until = until if is_binding else time.monotonic()
        if until >= self._deadline:
            return False
        time.sleep(max(until - time.monotonic(), 0))
        return True

    def _send_some(self, is_ending: bool) -> bool:
        """Whether there may be more. Earlier processes go first, since their turns may come before this one's."""
        if time.monotonic() - self._heard_at > HEARTBEAT:
            self._post(self._own, [], "running")
            self._heard_at = time.monotonic()
        if time.monotonic() > self._look_at:
            others = (it for it in folders.processes(self._spool) if it != self._own.folder)
            self._dead = [it for it in others if not folders.is_alive(it)]
            self._look_at = time.monotonic() + LOOK_AROUND
        while self._dead:
            with suppress(FileNotFoundError, PermissionError), folders.claimed(self._dead[0]) as is_ours:
                if is_ours and self._send_from(Unsent(self._dead[0]), has_ended=True):
                    return True
            del self._dead[0]
        return self._send_from(self._own, is_ending)

    def _send_from(self, unsent: Unsent, has_ended: bool) -> bool:
        if found := unsent.next_ones(self._size):
            self._send(unsent, found, "ending" if has_ended else "running")
        elif has_ended and unsent.folder.is_dir():
            self._post(unsent, [], "ended")  # whatever it has left open is then cut short
            if not unsent.next_ones(self._size):
                unsent.remove()
        return bool(found)

    def _send(self, unsent: Unsent, found: list[bytes], state: str) -> None:
        size = sum(map(len, found))
        answer = self._post(unsent, found, state) if size <= LARGEST_REQUEST else None
        if answer is None and len(found) > 1:  # a proxy may take less than the server
            self._size = size // 2
            return
        if answer is None:
            self._say("large", f"A recording is cut short. {_TOO_LARGE}")
            answer = self._post(unsent, [_gap_for(found[0])], state) or {"taken": 1, "refused": []}
        for refusal in answer["refused"][:1]:
            self._say("refused", f"{self._server.address} could not store a recording. {refusal!s:.300}")
        unsent.mark_sent(found[: answer["taken"]])
        if answer["taken"] < len(found):
            raise _NotNowError("It asked for them again later.", INTERVAL)

    def _post(self, unsent: Unsent, sent: list[bytes], state: str) -> dict[str, Any] | None:
        """None if the request is too large."""
        address, token = self._server
        asked = request.Request(
            f"{address}/api/v1/recordings?process={quote(unsent.folder.name)}&state={state}",
            b"".join(sent),
            {"Authorization": f"Bearer {token}", "Content-Type": "application/octet-stream", "User-Agent": "forkpoint"},
        )
        timeout = TIMEOUT if self._deadline is None else max(self._deadline - time.monotonic(), 0.01)
        self._opener = self._opener or _opener(address)
        with self._opener.open(asked, timeout=timeout) as response:
            status, wait, body = response.status, response.headers.get("Retry-After"), response.read(1 << 20)
        if status == 413:
            return None
        if status in (408, 429) or status >= 500:
            raise _NotNowError(f"It answered {status}.", _seconds(wait))
        answer = _parsed(body)
        if status != 200 or type(answer.get("taken")) is not int or type(answer.get("refused")) is not list:
            self._say("status", f"{address} {_refusal(status, answer)} Recordings stay in {self._spool}.")
            raise _NotNowError(f"It answered {status}.", LONGEST_PAUSE)
        return answer

    def _say(self, subject: str, sentence: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            activation.say(sentence)


_sender: _Sender | None = None


def start(spool: Path, own: Path) -> None:
    """Once in each process. `own` is that process's folder in the spool."""
    global _sender
    try:
        _sender = sender = _Sender(remote_server.configured(), spool, own)
    except InvalidError as error:
        activation.say(f"{error} Recordings stay in {spool}.")
        return
    with suppress(RuntimeError):  # the interpreter is ending, so `finish` does the work
        _thread.start_new_thread(sender.keep_sending, ())
        sender.has_thread = True


def finish(seconds: float) -> None:
    """Sends what it can in that time. Call it after the last write."""
    if _sender and _sender.pid == os.getpid():
        _sender.finish(seconds)


def _opener(address: str) -> request.OpenerDirector:
    """It has no handler for redirects, which could take the token elsewhere."""
    opener = request.OpenerDirector()
    is_local = urlsplit(address).hostname in ("localhost", "127.0.0.1", "::1")
    opener.add_handler(request.ProxyHandler({} if is_local else None))
    opener.add_handler(request.HTTPHandler())
    if address.lower().startswith("https"):
        opener.add_handler(request.HTTPSHandler(context=ssl.create_default_context()))
    return opener


def _gap_for(batch: bytes) -> bytes:
    head = _parsed(batch[len("batch ") : batch.find(b"\n", 0, 1000)])
    gap = batches.Batch(head.get("recording", ""), head.get("sequence", 0), [batches.Gap(_TOO_LARGE)])
    return batches.as_bytes(gap)


def _parsed(body: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(found := json.loads(body), dict):
            return found
    return {}


def _refusal(status: int, answer: dict[str, Any]) -> str:
    if status in (401, 403):
        return "refused the token. Set FORKPOINT_RECORD_TOKEN to one of a recorder or a developer there."
    if 300 <= status < 400:
        return "answered with a redirect, which is never followed. Set FORKPOINT_SERVER to the final address."
    return f"does not take recordings: it answered {status}. {answer.get('detail', 'Check FORKPOINT_SERVER.')!s:.200}"


def _seconds(retry_after: str | None) -> float:
    """It is a count of seconds or a date."""
    from email.utils import parsedate_to_datetime

    with suppress(TypeError, ValueError):
        text = (retry_after or "").strip()
        seconds = int(text) if text.isdigit() else parsedate_to_datetime(text).timestamp() - time.time()
        return min(max(seconds, 0), LONGEST_ASKED)
    return 0


def _reason(error: Exception) -> str:
    cause = getattr(error, "reason", error)
    return f"{getattr(cause, 'strerror', None) or cause!s:.200}".removesuffix(".") + "."
