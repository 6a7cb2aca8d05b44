"""Reads and rewrites the texts of a YAML file, and a file that is one text."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterator

import yaml

from runs.source.edits.texts import Splice, Text, line_end, spliced


def whole(source: str) -> Text:
    offsets = [it.start() for it in re.finditer(r"(?s)\r\n|.", source)]

    def rewritten(splices: list[Splice]) -> str:
        at, newline = [*offsets, len(source)], line_end(source)
        return spliced(source, [Splice(at[start], at[end], new.replace("\n", newline)) for start, end, new in splices])

    return Text(source.replace("\r\n", "\n"), offsets, rewritten)


def scalars_in(source: str) -> Iterator[Text]:
    """A file that is no YAML until a template is filled in counts as one text."""
    if (scalars := _scalars(source)) is None:
        yield whole(source)
    for at, token in enumerate(scalars or ()):
        offsets = _offsets(source, token)
        yield Text(token.value, offsets, functools.partial(_rewritten, source, at, token, offsets))


def _scalars(source: str) -> list[yaml.ScalarToken] | None:
    """It only parses, and builds no object."""
    try:
        list(yaml.parse(source, yaml.SafeLoader))
        return [it for it in yaml.scan(source, yaml.SafeLoader) if isinstance(it, yaml.ScalarToken)]
    except (yaml.YAMLError, RecursionError):
        return None


def _offsets(source: str, token: yaml.ScalarToken) -> list[int]:
    """Where each character is next met, which is right unless it is escaped."""
    at, end, found = token.start_mark.index, token.end_mark.index, []
    at = source.find("\n", at) + 1 if token.style in ("|", ">") else at + bool(token.style)
    for letter in token.value:
        is_break = letter.isspace() and source[at : at + 1] in ("\r", "\n")
        met = at if is_break else source.find(letter, at, end)
        found.append(max(at, met))
        at = at if met < 0 else met + 1 + source.startswith("\r\n", met)
    return found


def _rewritten(source: str, index: int, token: yaml.ScalarToken, at: list[int], splices: list[Splice]) -> str | None:
    """In the scalar's own style if that reads back right, and otherwise in double quotes."""
    wanted = [it.value for it in _scalars(source) or ()]
    wanted[index], start, end = spliced(token.value, splices), token.start_mark.index, token.end_mark.index
    margin = re.search(r"\n( *)\S", source[start:end])
    newline = line_end(source) + (margin[1] if margin else "")

    def spelt(text: str) -> str:
        if token.style == '"':
            return json.dumps(text, ensure_ascii=False)[1:-1]
        text = text.replace("'", "''") if token.style == "'" else text
        return re.sub(r"\n(?!\n)", newline, text)

    places = [*at, at[-1] + 1]
    in_place = [Splice(places[a], places[b - 1] + 1 if b > a else places[a], spelt(new)) for a, b, new in splices]
    quoted = Splice(start, start + len(source[start:end].rstrip()), json.dumps(wanted[index], ensure_ascii=False))
    for changed in (spliced(source, in_place), spliced(source, [quoted])):
        if [it.value for it in _scalars(changed) or ()] == wanted and (token.style or _is_text(changed, index)):
            return changed
    return None


def _is_text(source: str, index: int) -> bool:
    """Without quotes, `no` and `12` are something else."""
    token = (_scalars(source) or [])[index]
    kinds = yaml.SafeLoader.yaml_implicit_resolvers.get(token.value[:1], ())
    return bool(token.style) or not any(pattern.match(token.value) for _, pattern in kinds)
