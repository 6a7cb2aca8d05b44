"""For each override, where it belongs in today's source, and the diff that makes it there. Nothing is written."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from forkpoint.masking import masks
from forkpoint.overrides import override as overrides
from forkpoint.text import printable
from runs.source import patches
from runs.source.edits import places
from runs.source.edits.places import Place

MOST_PLACES = 10
_NO_TEXT = (
    "Today, none of the files that the run loaded has that text. It may be a library's own, be put together at run"
    " time, or have been edited since."
)
_NO_MODEL = "No literal in the project's files is the model's name. It may come from a setting or a library's default."
_BY_HAND = "Make this change by hand: "


@dataclass(frozen=True)
class SuggestedPlace:
    file: str
    line: int
    text: str  # that line
    diff: str  # empty if there is none
    note: str


@dataclass(frozen=True)
class Suggestion:
    override: Any
    words: str
    places: list[SuggestedPlace]
    note: str


@dataclass(frozen=True)
class Suggestions:
    items: list[Suggestion] = field(default_factory=list)  # for each `replace` and `model`
    folder: str = ""  # in which to apply a diff
    patch: str = ""  # all the changes that have just one place
    patched: int = 0  # how many those are
    problem: str = ""  # why today's source cannot be searched

    @property
    def has_diffs(self) -> bool:
        return any(place.diff for it in self.items for place in it.places)


def suggested(folder: str, files: dict[str, str], wanted: list[Any], models: list[tuple[str, str]]) -> Suggestions:
    """`models` has the node and the name of each model call. The patch makes the changes in order, as a fork does."""
    items, patched, count = [], dict(files), 0
    for override in wanted:
        found = _places(files, override, models)
        later = found if patched == files else _places(patched, override, models)
        changed = _changed(later[0], override)[0] if len(later) == 1 else None
        if changed is not None and _diff(later[0].name, files[later[0].name], changed):
            patched[later[0].name], count = changed, count + 1
        shown = [_shown(it, override) for it in found[:MOST_PLACES]]
        items.append(Suggestion(override, overrides.words(override), shown, _note(files, override, found, later)))
    patch = "".join(_diff(name, files[name], patched[name]) for name in files)
    return Suggestions(items, folder, patch, count)


def _places(files: dict[str, str], override: Any, models: list[tuple[str, str]]) -> list[Place]:
    if "replace" in override:
        return places.of_replacement(files, override["replace"]["old"], override["replace"]["new"])
    node = override.get("node", "").rpartition("/")[2]
    names = [name for at, name in models if at == node] or [name for _, name in models]
    return places.of_model(files, dict.fromkeys(names), override["model"], override.get("provider"))


def _note(files: dict[str, str], override: Any, found: list[Place], later: list[Place]) -> str:
    if len(found) > 1:
        more = f" These are the first {MOST_PLACES}." if found[MOST_PLACES:] else ""
        return f"It stands in {len(found)} places. Choose those that the call came from.{more}"
    if found:
        return "The override was for one node. This changes all that use the text." if "node" in override else ""
    if later:
        return "It changes the text that an earlier override brings."
    if "model" in override:
        done = places.of_model(files, [override["model"]], "", None)
    else:
        done = (
            places.of_replacement(files, override["replace"]["new"], "") if override["replace"]["new"].strip() else []
        )
    if done:
        return printable(f"Today's source has only the new text, at {done[0].name}:{done[0].line}.")
    return _NO_MODEL if "model" in override else _NO_TEXT


def _shown(place: Place, override: Any) -> SuggestedPlace:
    changed, note = _changed(place, override)
    diff = _diff(place.name, place.source, changed) if changed is not None else ""
    if changed is not None and not diff:
        note = f"{_BY_HAND}a diff would have to show the secret beside it."
    line = patches.lines_of(place.source)[place.line - 1].strip()
    return SuggestedPlace(printable(place.name), place.line, printable(line[:300]), diff, printable(note))


def _changed(place: Place, override: Any) -> tuple[str | None, str]:
    new = override["model"] if "model" in override else override["replace"]["new"]
    if masks.MASK.search(new):
        return None, f"{_BY_HAND}the new text holds a secret."
    if not new.isascii() and re.search("[\udc80-\udcff]|\\A(.*\n)?#.*coding[:=] *(?![ ]|(?i:utf))", place.source):
        return None, f"{_BY_HAND}the file is not in UTF-8."
    if (changed := place.changed()) is None:
        return None, place.match.note or f"{_BY_HAND}no way was found to write the new text here."
    return changed, place.match.note


def _diff(name: str, old: str, new: str) -> str:
    """With fewer lines around the change where one has a mask, which is not what the file has."""
    diffs = (patches.unified(name, old, new, context) for context in range(patches.CONTEXT, 0, -1))
    return next((it for it in diffs if not masks.MASK.search(it)), "")
