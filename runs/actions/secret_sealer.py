"""Takes the secrets out of what people type, before it is stored."""

from __future__ import annotations

import contextlib
from typing import Any

from forkpoint.errors import ForkpointError, MissingSecretError
from forkpoint.hosting.loading.target import Target
from forkpoint.hosting.projects import environment
from forkpoint.masking import key_file, masks, restorer, sealed_text, setting_names
from forkpoint.masking.outlines import OutlinedSecrets
from forkpoint.text import printable
from runs.models import Run, SecretOutline
from runs.queries import agents, sealed_inputs


class Sealer:
    """Knows the secrets in an agent's environment, on any machine, and those that were typed into a run before."""

    def __init__(self, agent: str, run: Run | None = None) -> None:
        published = SecretOutline.objects.filter(agent__in=["", printable(agent)]).order_by("-agent", "name")
        self.secrets = OutlinedSecrets(key_file.load(), published.values_list("sealed", flat=True))
        for name, value in sorted(_variables_of(agent).items()):
            self.secrets.learn_variable(name, value)
        self.secrets.learn_environment()
        if run:
            self.recall([run.config, run.context, *sealed_inputs.texts_of(run)])

    def recall(self, stored: Any) -> None:
        for _, _, text in setting_names.texts_in(stored, "", ""):
            for name, proof in masks.SEALED.findall(text):
                with contextlib.suppress(MissingSecretError):
                    restorer.value_of(self.secrets, name, proof)

    def seal(self, part: str, data: Any) -> Any:
        """For what the agent is to get. Its secrets are encrypted."""
        sealed_text.learn(self.secrets, part, data)
        return sealed_text.sealed(self.secrets, data)

    def seal_together(self, **parts: Any) -> dict[str, Any]:
        """A key in one part may be pasted into another."""
        for part, data in parts.items():
            sealed_text.learn(self.secrets, part, data)
        return {part: self.seal(part, data) for part, data in parts.items()}

    def seal_edits(self, edits: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The end of an edit's path names its value."""
        return [
            {**self.seal("edit", edit), "value": self._under(edit["path"].rpartition("/")[2], edit["value"])}
            if "value" in edit
            else self.seal("edit", edit)
            for edit in edits
        ]

    def mask(self, text: str) -> str:
        """For what is only shown, such as a name. Its secrets are dropped."""
        return self.secrets.mask(text)

    def _under(self, key: str, value: Any) -> Any:
        return next(iter(self.seal("edit", {key: value}).values()))


def _variables_of(name: str) -> dict[str, str]:
    """Its project may be on another machine."""
    with contextlib.suppress(ForkpointError, OSError, TypeError):
        if agent := agents.known(name):
            return environment.of(Target(**agent.target)).variables
    return {}
