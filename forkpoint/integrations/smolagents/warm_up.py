"""Work that smolagents would repeat in every agent process, done once in the preloading server.

It parses its prompt files for each new agent, and compiles a template each time that it fills
one. Both depend on nothing but the text, so an agent gets the prompts that it always did.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import io
from importlib import resources
from typing import Any

from rich.console import Console
from smolagents import AgentLogger

from forkpoint.integrations.patches import Patches


class _Yaml:
    """Stands for the `yaml` module in smolagents alone, and knows its prompt files by heart."""

    def __init__(self, plain: Any, texts: list[str]) -> None:
        self._plain = plain
        self.known = {text: plain.safe_load(text) for text in texts}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plain, name)

    def safe_load(self, text: Any) -> Any:
        is_known = isinstance(text, str) and text in self.known
        return copy.deepcopy(self.known[text]) if is_known else self._plain.safe_load(text)


def patch(patches: Patches) -> None:
    with contextlib.suppress(Exception):  # it only saves time
        _warm(patches)


def _warm(patches: Patches) -> None:
    agents: Any = importlib.import_module("smolagents.agents")
    files = [file for file in resources.files("smolagents.prompts").iterdir() if file.name.endswith(".yaml")]
    patches.replace(agents, "yaml", _Yaml(agents.yaml, [file.read_text() for file in files]))
    patches.replace(agents, "Template", functools.lru_cache(maxsize=64)(agents.Template))
    for prompts in agents.yaml.known.values():
        agents.Template(prompts["system_prompt"], undefined=agents.StrictUndefined)
    # The first block of code that is logged compiles a lexer, even for a console that shows nothing.
    console = Console(file=io.StringIO())
    AgentLogger(console=console).log_code("Warming up", "pass")
