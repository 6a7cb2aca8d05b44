"""Puts secrets back. A text gets only the value that was taken out of it, unless the user has chosen otherwise."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from forkpoint.errors import MissingSecretError
from forkpoint.masking import keys, masks, setting_names
from forkpoint.masking.known_secrets import SECRETS, SETTINGS, Secret, Secrets
from forkpoint.masking.masks import Parts, Reference

TODAY, MASK = CHOICES = ("today", "mask")  # what a fork may use in place of a value that is gone
_OTHER_KEY = (
    "It was stored with a secret key that this worker does not have. Give every web process and worker the same"
    " FORKPOINT_SECRET_KEY."
)
_NO_KEY = "It was recorded by a process with no secret key, so its value cannot be checked. Set FORKPOINT_SECRET_KEY."
_CHANGED = "Its value has changed since, and only the value that was taken out of a text is put back."
_LEFT_OUT = "This run came from a file, which has no secrets."
_NOT_SET = "It is not set now."


def value_of(secrets: Secrets, name: str, proof: str) -> str:
    """The one value that the proof was made of."""
    if keys.is_left_out(proof):
        if secrets.uses_placeholders:
            return secrets.placeholder(name)
        raise MissingSecretError(name, _LEFT_OUT)
    key = next((key for key in secrets.keys if key.has_made(proof)), None)
    if key is None:
        raise MissingSecretError(name, _OTHER_KEY if proof else _NO_KEY)
    if keys.is_sealed(proof):
        if (value := key.open(proof)) is None:
            raise MissingSecretError(name, "Its stored value is damaged.")
        secrets.add(Secret(name, value, proof, name.startswith(SETTINGS)))
        if (token := setting_names.without_scheme(value)) != value:
            secrets.add(secrets.sealed("token", token))
        return value
    for value in secrets.values():  # under any name
        if key.proof(value) == proof:
            return value
    raise MissingSecretError(name, _CHANGED if secrets.today(name) else _NOT_SET)


class SecretRestorer:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self.choices: dict[str, str] = {}  # by name, one of CHOICES
        self._missing: dict[str, MissingSecretError] | None = None

    def join(self, parts: Parts) -> str:
        """The text that was stored as these parts."""
        return "".join(self._restored(part, parts) if at % 2 else part for at, part in enumerate(parts))

    @contextmanager
    def standing_in(self) -> Iterator[dict[str, MissingSecretError]]:
        """Within the block, a value that is gone comes back as a stand-in, which is stored as that secret again.

        An edit can so remove it. Yields those that were gone, by name.
        """
        self._missing = {}
        try:
            yield self._missing
        finally:
            self._missing = None

    def _restored(self, reference: Reference, parts: Parts) -> str:
        name = masks.name_of(reference)
        try:
            return self._of_today(name, parts) if isinstance(reference, str) else value_of(self._secrets, *reference)
        except MissingSecretError as error:
            if self.choices.get(name) == TODAY and (secret := self._secrets.today(name)):
                return secret.value
            if self.choices.get(name) == MASK:
                return masks.mask_for(name)
            if self._missing is None:
                raise
            self._missing.setdefault(name, error)
        stand_in = Secret(name, f"gone-{uuid.uuid4().hex}", "" if isinstance(reference, str) else reference[1])
        self._secrets.add(stand_in)
        return stand_in.value

    def _of_today(self, name: str, parts: Parts) -> str:
        """Format 1 has only names, also inside text. There a password may have been any word, so it is not guessed."""
        if self._secrets.uses_placeholders:
            return self._secrets.placeholder(name)
        if (secret := self._secrets.today(name)) is None:
            raise MissingSecretError(name, _NOT_SET)
        if secret.is_password and (len(parts) > 3 or secret.reference(parts[0] + secret.value + parts[2]) != name):
            raise MissingSecretError(name, "Forkpoint cannot tell whether it still has the same value.")
        return secret.value


RESTORER = SecretRestorer(SECRETS)
