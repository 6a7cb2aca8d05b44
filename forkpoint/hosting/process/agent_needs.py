"""What an agent's code has turned out to need of the process that it is loaded in."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from forkpoint.hosting.process.preloaded_libraries import Overrides


@dataclass
class AgentNeeds:
    overrides: Overrides = field(default_factory=dict)  # for the preloading server
    has_own_dotenv: bool = False  # so the working folder's .env is left to the agent
    unsteady: set[str] = field(default_factory=set)  # variables that get another value each time

    def learn(self, asked: dict[str, Any], earlier: set[tuple[str, str]]) -> None:
        """Takes in a process's request to start over. `earlier` collects the reads that this load has corrected."""
        if asked.get("has_own_dotenv"):
            self.has_own_dotenv = True
            earlier.clear()
            return
        reads = {(module, name) for module, name in asked["reads"]}
        self.unsteady |= {name for _, name in reads & earlier}
        if not reads <= earlier:
            self.overrides = asked["overrides"]
        earlier |= reads
