"""Encodes a change once, for all the recordings that need it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

from forkpoint.cached_attribute import cached_property
from forkpoint.guest import program_secrets
from forkpoint.guest.variables import origins
from forkpoint.masking import Secrets
from forkpoint.masking.known_secrets import Secret
from forkpoint.recording import context
from forkpoint.recording.context import Context
from forkpoint.recording.variables import forms, history
from forkpoint.recording.variables.comparison import Findings
from forkpoint.recording.variables.edits import Edit, Path
from forkpoint.recording.variables.forms import Form
from forkpoint.recording.variables.history import ChangeEncoder
from forkpoint.recording.variables.images import Image
from forkpoint.store.spool.writer import new_codec
from forkpoint.store.variable_changes import LOST, VariableChange
from forkpoint.values.blobs import digest
from forkpoint.values.codec import ValueCodec

MOST_BYTES = 4 << 20  # of one change. Each recording has its own copy until the server has loaded it

# By value, the secrets of calls that were seen in a variable. They may stay there after their call has ended.
_IN_VARIABLES: dict[str, Secret] = {}


@dataclass(frozen=True, eq=False)
class SharedChange:
    change: VariableChange
    blobs: list[bytes] = field(default_factory=list)
    secrets: list[Secret] = field(default_factory=list)
    parts: list[Any] = field(default_factory=list)  # the texts, numbers and other plain values in it

    @property
    def variable(self) -> tuple[str, str]:
        return self.change.space, self.change.name

    @cached_property
    def may_be_personal(self) -> bool:
        """Only flags, short numbers and the words of the project's source surely are not."""
        texts = {it for it in self.parts if type(it) is str and it}
        others = (it for it in self.parts if type(it) not in (str, bool, type(None)))
        return any(type(it) not in (int, float) or abs(it) >= 1000 for it in others) or not origins.are_in_source(texts)

    def with_id(self, key: str) -> SharedChange:
        return replace(self, change=replace(self.change, id=key))


def encoded(found: Findings, of_calls: Iterable[Secrets]) -> list[SharedChange]:
    """`of_calls` are the secrets of the calls that are going on."""
    groups: dict[Path, list[Edit]] = {}
    for edit in found.edits:
        groups.setdefault(edit.target[:2], []).append(edit)
    known = {**{it.value: it for secrets in of_calls for it in secrets.all()}, **_IN_VARIABLES}
    parts = [*(Findings(edits=it) for it in groups.values()), *(Findings(links=[it]) for it in found.links)]
    return [*(_encoded(it, known) for it in parts), *(note(LOST, path, kind) for path, kind in found.lost.items())]


def note(kind: str, path: Path, about: str) -> SharedChange:
    """One that changes nothing, and names a variable to the user."""
    encoder = (codec := new_codec()).encoder()
    cell = encoder.exact([history.shown(path), about])
    return SharedChange(
        VariableChange(f"{kind}-{digest(cell.encode())[:12]}", path[0], path[1], kind, cell),
        blobs_of(codec),
        [],
        list(path[2:]),
    )


def _encoded(found: Findings, known: dict[str, Secret]) -> SharedChange:
    edits = found.edits or found.links
    parts, secrets, codec = _plain_parts(edits), program_secrets.for_recording(), new_codec()
    text, before = "\0".join([it for it in parts if isinstance(it, str)]), set(secrets.values())
    for value, secret in known.items():
        if value not in before and value in text:  # its name may be that of another call's setting too
            secrets.add(_IN_VARIABLES.get(value) or secrets.sealed(f"variable {secret.name}", value))
    keeper: Any = SimpleNamespace(secrets=secrets, is_open=False, has_ended=False)
    with context.entered(Context(keeper)):
        (change,) = ChangeEncoder(codec).encoded(found)
    new = [it for it in secrets.all() if it.value not in before]
    _IN_VARIABLES.update((it.value, it) for it in new)
    if sum(map(len, blobs := blobs_of(codec))) > MOST_BYTES:
        return note(LOST, edits[0].target[:2], "too large")
    return SharedChange(change, blobs, new, parts)


def _plain_parts(edits: list[Edit]) -> list[Any]:
    """The type of a table stands for its contents."""
    values = [it.path[2:] for it in edits]
    image = Image.of([*values, *(it.arguments[2:] if it.verb == "splice" else it.arguments for it in edits)])
    signatures = [signature for signature, _ in image.pages]
    parts = (it for signature in signatures for it in (*signature.parts, *signature.keys))
    return [
        *(it for it in parts if forms.of(it) is Form.FIXED),
        *(type(it) for each in signatures for it, _ in each.states),
    ]


def blobs_of(codec: ValueCodec) -> list[bytes]:
    with codec.blobs.storing() as parts:
        return [data for part in parts for data in part.values()]
