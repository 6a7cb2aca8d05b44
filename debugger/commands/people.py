from __future__ import annotations

import argparse
import getpass
import sys
import time

from debugger.commands import database_access
from forkpoint.errors import InvalidError


def run(options: argparse.Namespace) -> None:
    # First, so that `serve` is never kept waiting by a prompt.
    needs_password = options.action == "password" or (options.action == "add" and options.role != "recorder")
    password = _read_password() if needs_password else ""
    with database_access.database(options.data, create=options.action == "add"):
        for line in _act(options, password):
            print(line)


def _act(options: argparse.Namespace, password: str) -> list[str]:
    from debugger.accounts import people, tokens  # it needs Django to be set up

    if options.action == "list":
        return [f"{account.person.name}\t{account.role}" for account in people.everyone()]
    if options.action == "add":
        name = people.add(options.name, options.role, password).person.name
        return [f"{name} can now sign in." if password else f"{name} is added. Next: forkpoint people token {name}"]
    account = people.get(options.name)
    name = account.person.name
    if options.action == "token":
        return [tokens.issue(account, options.label or time.strftime("made on %Y-%m-%d at %H:%M:%S"))]
    if options.action == "role":
        people.set_role(account, options.role)
        return [f"{name} now has the {options.role} role."]
    if options.action == "password":
        return [people.reset_password(account, password)]
    people.remove(account)
    return [f"{name} is removed."]


def _read_password() -> str:
    """Never from an argument, which other users of the machine can see."""
    try:
        if not sys.stdin.isatty():
            password = sys.stdin.readline().rstrip("\r\n")
        elif (password := getpass.getpass("Password: ")) != getpass.getpass("Again: "):
            raise InvalidError("The two passwords differ.")
    except EOFError:
        password = ""
    except UnicodeDecodeError:
        raise InvalidError("The password is not in this terminal's encoding.") from None
    if not password:
        raise InvalidError("No password was given. Type it at the prompt, or send it as one line of standard input.")
    return password
