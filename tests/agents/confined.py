"""A CodeAgent whose tools take and give tables, pictures and files. Its code comes from the config."""

import os
from pathlib import Path
from typing import Any

from agent_shapes import Lines, stamp
from smolagents import CodeAgent, tool


@tool
def doubled(value: Any) -> Any:
    """Gives where it ran, and twice the value.

    Args:
        value: A table or an array.
    """
    return os.getcwd(), value * 2


@tool
def flipped(picture: Any) -> Any:
    """Turns a picture on its side.

    Args:
        picture: An image.
    """
    return picture.rotate(90, expand=True)


@tool
def read(path: str) -> str:
    """Reads a file.

    Args:
        path: Its name.
    """
    return Path(path).read_text()


@tool
def download(name: str) -> str:
    """Writes a file and a log, and gives the name of the first.

    Args:
        name: Its name.
    """
    Path("downloads.log").write_text(name)
    Path(name).write_text("downloaded")
    return name


@tool
def setting(name: str) -> str:
    """Reads a variable of the environment.

    Args:
        name: Its name.
    """
    return os.environ[name]


def make(config):
    settings = config["configurable"]
    return CodeAgent(
        [stamp, doubled, flipped, read, download, setting],
        Lines(settings.get("code", [])),
        additional_authorized_imports=["*"],
        max_steps=60,
        executor_kwargs={"timeout_seconds": settings.get("seconds", 60)},
    )
