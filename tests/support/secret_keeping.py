"""Credentials for the agents in secret_keeping.py, and what those agents were given."""


def key(name):
    return "sk-" + f"proj-{name}0123456789abcdefXYZ"


def seen(run):
    return [text[::-1] for text in run.wait("finished").output["seen"]]
