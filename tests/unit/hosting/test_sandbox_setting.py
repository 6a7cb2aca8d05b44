"""Asking for a sandbox where none is installed."""

from importlib import metadata

import pytest

from forkpoint.errors import InvalidError
from forkpoint.hosting import sandbox_setting


def test_without_the_extra_the_refusal_has_the_install_command(monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda name: metadata.distribution("forkpoint-lacks-this").version)
    with pytest.raises(InvalidError, match=r"forkpoint\[sandbox\].* pip install 'pydantic-monty<2,>=1\.7'"):
        sandbox_setting.switch_on("monty")
