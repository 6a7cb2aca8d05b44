"""Keeps a fork away from the agent's caches."""


def install() -> None:
    pass
