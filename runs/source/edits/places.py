"""The places in one file where an override's text or model stands, each with the file as it would be afterwards."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from runs.source.edits import literals, matching, prompt_files
from runs.source.edits.matching import Match
from runs.source.edits.texts import Splice, Text


@dataclass(frozen=True)
class Place:
    name: str
    source: str
    text: Text
    match: Match

    @property
    def line(self) -> int:
        return self.source.count("\n", 0, self.text.offsets[self.match.start]) + 1

    def changed(self) -> str | None:
        """None if the change cannot be spelt there."""
        return self.text.rewritten(self.match.splices) if self.match.splices else None


def of_replacement(files: dict[str, str], old: str, new: str) -> list[Place]:
    """A text that has all of the words comes before any that has only those around the change."""
    texts = _all_texts(files)
    for is_exact in (True, False):
        matches = ((name, text, matching.find(text, old, new, is_exact)) for name, text in texts)
        if found := [Place(name, files[name], text, match) for name, text, match in matches if match]:
            return found
    return []


def of_model(files: dict[str, str], old_names: Iterable[str], new: str, provider: str | None) -> list[Place]:
    """A literal that is the model's name, alone or after its provider's, as in `openai:gpt-4.1`."""
    found = []
    for name, text in _all_texts(files):
        for old in old_names:
            start = len(text.value) - len(old)
            if text.value == old or (text.value.endswith((f":{old}", f"/{old}")) and " " not in text.value):
                found.append(Place(name, files[name], text, _model_match(text.value, start, new, provider)))
                break
    return found


def _model_match(value: str, start: int, new: str, provider: str | None) -> Match:
    if not provider:
        return Match(0, [Splice(start, len(value), new)])
    if value[:start].endswith(":"):
        return Match(0, [Splice(0, len(value), f"{provider}:{new}")])
    return Match(0, [], f"Build the model with the class of {provider} here, and name {new}.")


def _all_texts(files: dict[str, str]) -> list[tuple[str, Text]]:
    return [(name, text) for name, source in files.items() for text in _texts_in(name, source)]


def _texts_in(name: str, source: str) -> Iterator[Text]:
    ending = os.path.splitext(name)[1][1:] or "py"
    if language := {"py": "python", "json": "json", "toml": "toml"}.get(ending):
        return literals.texts_in(source, language)
    return prompt_files.scalars_in(source) if ending in ("yaml", "yml") else iter([prompt_files.whole(source)])
