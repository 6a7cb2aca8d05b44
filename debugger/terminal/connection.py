"""Finds the API: a team's, that of the project's `serve`, or for reading, one inside this process."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol
from urllib.parse import parse_qs, urlsplit

import httpx

from debugger.commands import data, serve_notices, spools
from forkpoint.errors import ForkpointError, InvalidError, NotFoundError, UnavailableError

Query = dict[str, Any]
_ADDRESS = re.compile(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?", re.ASCII | re.IGNORECASE)


class Api(Protocol):
    address: str  # of the pages, or empty if no server is running
    flags: str  # with which another command finds the same runs

    def ask(self, method: str, path: str, query: Query | None = None, body: Any = None) -> Any: ...


class Server:
    def __init__(self, address: str, token: str, flags: str = "") -> None:
        self.address, self.flags = address, flags
        is_here = urlsplit(address).hostname in ("localhost", "127.0.0.1", "::1")  # so a proxy must not get the token
        self._client = httpx.Client(
            base_url=f"{address}/api/v1",
            headers={b"Authorization": f"Bearer {token}".encode()},
            timeout=httpx.Timeout(300, connect=10),
            limits=httpx.Limits(keepalive_expiry=3),  # the server closes an idle connection after 5 s
            trust_env=not is_here,
            verify=address.lower().startswith("https"),  # loading the certificates takes a while
        )

    def ask(self, method: str, path: str, query: Query | None = None, body: Any = None) -> Any:
        try:
            content = None if body is None else json.dumps(body)
            response = self._client.request(method, path, params=given(query), content=content)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            unsure = "" if method == "GET" or isinstance(error, httpx.ConnectError) else " It may have done it even so."
            raise UnavailableError(f"Forkpoint at {self.address} did not answer: {error}.{unsure}") from error
        except UnicodeEncodeError as error:
            raise InvalidError("An argument is not valid UTF-8.") from error
        if response.status_code == 401:
            raise InvalidError(
                f"{self.address} refused the token. `forkpoint people token` makes one, for FORKPOINT_TOKEN."
            )
        return answer_in(response.status_code, response.content)

    def close(self) -> None:
        self._client.close()


def given(query: Query | None) -> Query:
    return {name: value for name, value in (query or {}).items() if value is not None}


def answer_in(status: int, content: bytes) -> Any:
    try:
        answer = json.loads(content)
        if status < 300:
            return answer
        detail = answer["detail"]
    except (ValueError, TypeError, KeyError):
        raise UnavailableError(f"The server answered with status {status}, and not as Forkpoint does.") from None
    raise (NotFoundError if status == 404 else ForkpointError)(str(detail))


def find_server(folder: str | None) -> Server | None:
    """`folder` is the --data that was given, which comes before FORKPOINT_SERVER."""
    if not folder and (address := os.environ.get("FORKPOINT_SERVER", "").strip().rstrip("/")):
        if not _ADDRESS.fullmatch(address):
            raise InvalidError("FORKPOINT_SERVER is not of the form https://host or https://host:port.")
        if not (token := os.environ.get("FORKPOINT_TOKEN", "").strip()) or not token.isprintable():
            raise InvalidError("FORKPOINT_SERVER needs a token in FORKPOINT_TOKEN. `forkpoint people token` makes one.")
        return Server(address, token)
    place = (None if folder else spools.served_data()) or data.folder(folder)
    for notice in serve_notices.running(place).values():
        if notice.link:
            address, _, query = notice.link.partition("/?")
            return Server(address, parse_qs(query)["token"][0], flags_for(folder, []))
    return None


def flags_for(folder: str | None, files: list[str]) -> str:
    pairs = [("--file", it) for it in files] or ([("--data", folder)] if folder else [])
    return shlex.join(word for pair in pairs for word in pair)


@contextmanager
def connected(folder: str | None, files: list[str], only_reads: bool) -> Iterator[Api]:
    if files and not only_reads:
        raise InvalidError(
            f"A file can only be read. To work on its run: forkpoint import {shlex.quote(files[0])} --trust"
        )
    if not files and (server := find_server(folder)):
        try:
            yield server
        finally:
            server.close()
    elif only_reads:
        from debugger.terminal import local_api  # it needs Django and PostgreSQL

        with local_api.of_files(files) if files else local_api.of_project(folder) as api:
            yield api
    else:
        raise UnavailableError(
            "This needs a server, and none is running for this project. Start `forkpoint serve` here, or give the"
            " --data that it has. For a team's server, set FORKPOINT_SERVER and FORKPOINT_TOKEN."
        )
