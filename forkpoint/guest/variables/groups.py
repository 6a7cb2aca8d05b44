"""Variables that are watched together, and the changes that lead a fork to their present values."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container
from typing import Any, cast

from forkpoint.guest.variables import encoding, origins
from forkpoint.guest.variables.encoding import SharedChange
from forkpoint.guest.variables.origins import Origin
from forkpoint.guest.variables.present_values import ABSENT, PresentValues
from forkpoint.masking import Secrets
from forkpoint.recording.variables import forms, program_spaces
from forkpoint.recording.variables.comparison import Findings
from forkpoint.recording.variables.discovery import Discovery
from forkpoint.recording.variables.forms import Form
from forkpoint.recording.variables.images import Image
from forkpoint.recording.variables.namespaces import Namespace
from forkpoint.recording.variables.watch import Variable, VariableWatch

PARTS_FOR_A_CHANGE = 50  # the present values are stored anew once they have fewer parts than this for each change


class Mirror(Namespace):
    """Some of a namespace's variables. It keeps none of the others alive, nor a connection or a file among its own."""

    def __init__(self, space: Namespace, names: set[str]) -> None:
        self.subject, self.name, self.names, self._space = {}, space.name, set(names), space

    def holders(self) -> list[Any]:
        return [self.subject]

    def live(self) -> dict[str, Any]:
        return program_spaces.values_in(self._space, self.names)

    def refresh(self) -> None:
        values = self.live()
        for name, value in values.items():
            if forms.of(value) is Form.FOREIGN and not callable(value):
                values[name] = _stand_in(cast(Any, type(value)))
        self.subject.clear()
        self.subject.update(values)

    def _all(self) -> dict[str, Any]:
        return dict(self.subject)


@functools.cache
def _stand_in(kind: type) -> Any:
    module = (
        "" if forms.of_class(type("Blank", (), {"__module__": kind.__module__})) is Form.RECORD else kind.__module__
    )
    return type(kind.__name__, (), {"__module__": module, **dict.fromkeys({"add_texts"} & set(dir(kind)))})()


class Group:
    def __init__(self, mirrors: list[Mirror], known: dict[Variable, Origin], discovery: Discovery) -> None:
        self._mirrors, self.origins, self._discovery = mirrors, known, discovery
        self.watch: VariableWatch | None = None
        self.log: list[SharedChange] = []  # the values at some moment, and each change since
        self.images: dict[Variable, Image] = {}  # of the variables in the log. Each change makes a new dict
        self.looked_at = 0
        self.is_torn = False  # another thread changed a value while it was being encoded
        self._changes_since = self._parts = 0
        values = [value for it in mirrors for name, value in it.live().items() if not known[it.name, name].is_too_large]
        are_fixed = all(forms.of(it) in (Form.FIXED, Form.FOREIGN) for it in values)
        # Of texts and numbers that no code assigns, so that a look at each checkpoint is enough.
        self.is_constant = are_fixed and not any(it.may_change or it.has_changed for it in known.values())

    def open(self, secrets: list[Secrets]) -> None:
        """Before a call, if no other is going on."""
        if self.watch is None or any(image.size > 2 * program_spaces.MOST_PARTS for image in self.images.values()):
            for mirror in self._mirrors:
                for name, value in mirror.live().items():
                    origin = self.origins[mirror.name, name]
                    if not origin.is_too_large and (self.looked_at and program_spaces.is_too_large(value)):
                        origin.is_too_large = origin.may_change = True
                mirror.names -= {name for name in mirror.names if self.origins[mirror.name, name].is_too_large}
                mirror.refresh()
            self.watch = VariableWatch(self._discovery)
            self.watch.follow(self._mirrors)
            self.watch.prepare({name for _, name in self.origins})
            self.renew(secrets)

    def rest(self) -> None:
        """After the last call. What holds a connection or a file is let go, so the program alone decides its end."""
        images = (self.watch.image_of(it) for it in self.origins) if self.watch else ()
        if any(it.copies and origins.holds_resources(it) for it in images):
            self.watch, self.images = None, {}
            for mirror in self._mirrors:
                mirror.subject.clear()

    def look(self, names: Callable[[], Container[str]] | None) -> Findings | None:
        for mirror in self._mirrors:
            mirror.refresh()
        found = self.watch.look(names) if self.watch else None
        return found if found and (found.edits or found.links or found.lost) else None

    def add(self, found: Findings, secrets: list[Secrets]) -> list[SharedChange]:
        changes = encoding.encoded(found, secrets)
        for variable in self._note(changes):
            self.origins[variable].has_changed, self.is_constant = True, False
        self.log, self._changes_since = self.log + changes, self._changes_since + len(changes)
        return changes

    def is_due(self, least: int) -> bool:
        """Whether to `renew` it, after at least so many changes."""
        return self.is_torn or self._changes_since >= least + self._parts // PARTS_FOR_A_CHANGE

    def renew(self, secrets: list[Secrets]) -> None:
        """Just after a look at all of them, puts the present values in the place of the log."""
        assert self.watch
        values = {(it.name, name): value for it in self._mirrors for name, value in it.live().items()}
        followed = [
            (it, origin, values.get(it, ABSENT)) for it, origin in self.origins.items() if not origin.is_too_large
        ]
        found = PresentValues(self._discovery.by_identity).of(followed, self.watch.guards_setup)
        found.lost |= {
            it: "too large" for it, origin in self.origins.items() if origin.is_too_large and origin.may_change
        }
        changes = encoding.encoded(found, secrets)
        self.log = [it.with_id(f"present-{at}") for at, it in enumerate(changes)]  # the same values make the same cell
        self.images, self.is_torn, self._changes_since = {}, False, 0
        self._note(self.log)
        self._parts = sum(it.size for it in self.images.values())

    def may_change(self, names: Container[str]) -> list[Variable]:
        return [
            it for it, origin in self.origins.items() if it[1] in names and (origin.may_change or origin.has_changed)
        ]

    def aliases(self, change: SharedChange) -> list[Variable]:
        return self.watch.aliases(change.variable) if self.watch else []

    def _note(self, changes: list[SharedChange]) -> list[Variable]:
        variables = [it for change in changes for it in self.aliases(change)]
        if variables and self.watch:
            self.images = self.images | {it: self.watch.image_of(it) for it in (*variables, *self.images)}
        return variables
