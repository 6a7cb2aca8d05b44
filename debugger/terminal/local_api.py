"""Answers the API's reading routes inside this process, for a project with no server and for files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs
from django.db import connection, transaction
from django.http import HttpRequest, QueryDict
from django.urls import resolve
from django.utils.http import urlencode

from debugger.accounts.roles import OWNER
from debugger.commands import database_access, main
from debugger.terminal.connection import Query, answer_in, flags_for, given
from forkpoint.store.run_file.reading import RunFileText
from forkpoint.text import printable


class LocalApi:
    address = ""

    def __init__(self, flags: str, runs_by_file: dict[str, str]) -> None:
        self.flags, self._runs_by_file = flags, runs_by_file

    def ask(self, method: str, path: str, query: Query | None = None, body: Any = None) -> Any:
        assert method == "GET"
        asked = given(query)
        if path == "/run-id":
            asked["name"] = self._runs_by_file.get(asked["name"], asked["name"])
        texts = {name: printable(it) if isinstance(it, str) else it for name, it in asked.items()}
        request, route = HttpRequest(), resolve(f"/api/v1{path}")
        request.method, request.GET, request.person = method, QueryDict(urlencode(texts, doseq=True)), OWNER  # type: ignore[attr-defined]
        response = route.func(request, **route.kwargs)
        return answer_in(response.status_code, response.content)


@contextmanager
def of_project(folder: str | None) -> Iterator[LocalApi]:
    with database_access.database(folder):
        yield LocalApi(flags_for(folder, []), {})


@contextmanager
def of_files(files: list[str]) -> Iterator[LocalApi]:
    """They are loaded into an empty database in the user's cache, in a transaction that is rolled back."""
    texts = {name: RunFileText.at(Path(name)) for name in files}
    os.environ.pop("FORKPOINT_DATABASE_URL", None)
    folder = platformdirs.user_cache_path("forkpoint") / f"files-{main.version()}"
    with database_access.database(str(folder), create=True), transaction.atomic():
        from runs.run_files import loading  # it needs Django to be set up

        with connection.cursor() as cursor:  # so that a call has the same number in the next command
            cursor.execute("alter table runs_call alter column id restart")
        try:
            yield LocalApi(
                flags_for(None, files), {name: str(loading.load(it, False).run.id) for name, it in texts.items()}
            )
        finally:
            transaction.set_rollback(True)
