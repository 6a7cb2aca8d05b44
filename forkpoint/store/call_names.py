"""The names of requests and commands, and the wider names by which a user can hold, allow or stub them.

A request is named `POST shop.example/orders/*/refund`, with a star for each id. A command is named by its program, as
in `$ git`, or whole if that program runs whatever it is given.
"""

from __future__ import annotations

import hashlib
import os
import re
import shlex

LONGEST = 200
ON_LOADING = "on loading: "
_ID = re.compile(r"(?!v\d\w{0,6}$|oauth2$)(.*\d.*|.{33,}|.*(@|%40).*|\[secret.*)")
_RUNS_ANYTHING = re.compile(
    r"(ba|z|da|k|c|tc|fi|a)?sh|(i?python|pypy|perl|ruby|php|lua|node|tclsh)[\d.]*|pwsh|deno|bun|Rscript|julia|java|osascript"
    r"|g?awk|psql|mysql|sqlite3|env|sudo|doas|su|xargs|find|nohup|nice|time|timeout|busybox|ssh|docker|podman|kubectl"
    r"|uvx?|pipx|poetry|conda|npx|npm|pnpm|yarn|make"
)
_REQUEST = re.compile(r"(?:([A-Za-z]+) +)?(?:https?://)?([^\s/?$]+)(/[^\s?]*)?(?:\?\S*)?")


def of_request(method: str, host: str, path: str) -> str:
    return _short(f"{method} {host}{_starred(path).rstrip('/')}")


def covering_request(method: str, host: str, path: str) -> list[str]:
    """Its own name, and that of each prefix of its path. The narrowest is first."""
    literal, starred = (it.rstrip("/").split("/")[:20] for it in (path, _starred(path)))
    prefixes = ("/".join(parts[:end]) for end in range(len(literal), 0, -1) for parts in (literal, starred))
    return list(dict.fromkeys([*(f"{method} {host}{prefix}" for prefix in prefixes), of_request(method, host, path)]))


def host_in(name: str) -> str:
    return name.partition(" ")[2].partition("/")[0]


def of_command(command: str | list[str], input_digest: str = "") -> str:
    """A text is a command for the shell."""
    if isinstance(command, list) and command and not _RUNS_ANYTHING.fullmatch(os.path.basename(command[0])):
        return _short(f"$ {os.path.basename(command[0])}")
    return _short(f"$ {line_of(command)}" + (f" < input {input_digest[:12]}" if input_digest else ""))


def on_loading(name: str) -> str:
    """Allowing something while the agent loads does not allow it in a step, nor the other way round."""
    return ON_LOADING + name


def line_of(command: str | list[str]) -> str:
    return command if isinstance(command, str) else shlex.join(command)


def programs_in(command: str | list[str]) -> list[str]:
    """Each name that may be a program which it runs. For a hold, too many is the safe side."""
    is_plain = isinstance(command, list) and not _RUNS_ANYTHING.fullmatch(os.path.basename("".join(command[:1])))
    words = command[:1] if is_plain else re.findall(r"[\w./+-]+", line_of(command))
    return [name for word in words for name in (os.path.basename(word), f"$ {os.path.basename(word)}")]


def short_names(name: str) -> list[str]:
    """The programs in a command's name, or the host in a request's."""
    return programs_in(name[2:]) if name.startswith("$ ") else [host_in(name)]


def plain(name: str) -> str:
    """A request as someone typed it, without its scheme, its query and its last slash. Any other name is kept."""
    found = _REQUEST.fullmatch(name) if names_the_world(name) else None
    if found is None:
        return name
    method, host, path = found.groups("")
    return f"{method.upper()} {host.lower()}{path.rstrip('/')}".strip()


def names_the_world(name: str) -> bool:
    """Whether it has the form of a request, a command or a write. No list of those exists before they are made."""
    found = _REQUEST.fullmatch(name)
    is_request = found and (
        (found[1] and found[1].isupper()) or found[3] or re.search(r":\d+$", found[2]) or "://" in name
    )
    return bool(is_request) or name.startswith(("$ ", "write to ", ON_LOADING))


def can_be_allowed(name: str) -> bool:
    """A request is allowed only with its method, so that allowing a POST does not allow a DELETE."""
    return names_the_world(name) and " " in plain(name)


def _starred(path: str) -> str:
    return "/".join("*" if _ID.fullmatch(part) else part for part in path.split("/"))


def _short(name: str) -> str:
    """Two long names stay different."""
    if len(name) <= LONGEST and name.isprintable():
        return name
    tag = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:12]
    return f"{''.join(it if it.isprintable() else ' ' for it in name[: LONGEST - 14])}… {tag}"
