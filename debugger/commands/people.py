from __future__ import annotations

import argparse
import getpass
import sys

from debugger.commands import database_access
from forkpoint.errors import InvalidError


def run(options: argparse.Namespace) -> None:
    # First, so that `serve` is never kept waiting by a prompt.
    password = _read_password() if options.action in ("add", "password") else ""
    with database_access.database(options.data, create=options.action == "add"):
        for line in _act(options, password):
            print(line)


def _act(options: argparse.Namespace, password: str) -> list[str]:
    from debugger.accounts import people  # it needs Django to be set up

    if options.action == "list":
        return [f"{account.person.name}\t{account.role}" for account in people.everyone()]
    if options.action == "add":
        return [f"{people.add(options.name, options.role, password).person.name} can now sign in."]
    account = people.get(options.name)
    name = account.person.name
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
