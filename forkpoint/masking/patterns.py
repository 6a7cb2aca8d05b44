"""Finds credentials in any text by their form. Each form starts with a fixed cue, which keeps the search quick.

The list is our own. detect-secrets, the maintained list for Python, misses most of the model providers' keys.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_LONG = r"[\w-]{16,512}"
_UP_TO_SEMICOLON = r"([^;\s\"']{1,200})"
# The cues, the kind of secret, and what follows the cue. The secret is the group, or else the cue and all that follows.
_FORMS = (
    (("sk-", "sk_live_", "sk_test_", "rk_live_", "whsec_", "gsk_", "xai-", "pplx-", "nvapi-"), "key", _LONG),
    (
        ("tvly-", "lsv2_", "pcsk_", "github_pat_", "glpat-", "pypi-AgE", "xoxa-", "xoxb-", "xoxp-", "xapp-"),
        "key",
        _LONG,
    ),
    (("hf_", "r8_", "npm_", "ghp_", "gho_", "ghr_", "ghs_", "ghu_"), "key", r"[A-Za-z0-9]{20,512}"),
    (("AIza",), "key", r"[\w-]{35}(?![\w+/-])"),
    (("AKIA",), "key", r"[A-Z0-9]{16}(?![\w+/])"),
    (("SG.",), "key", r"[\w-]{20,64}\.[\w-]{20,64}"),
    (("-----BEGIN ",), "key", r"[A-Z ]{0,20}PRIVATE KEY-----[\w+/=\s\\]{40,20000}(?:-----END [A-Z ]{11,31}-----)?"),
    (("ya29.",), "token", r"[\w.-]{20,2000}"),
    (("eyJ",), "token", r"[\w-]{8,1000}\.eyJ[\w-]{8,20000}\.[\w-]{16,2000}"),
    (("Bearer ",), "token", r"(?=[\w.~+/-]{0,200}\d)([\w.~+/-]{16,20000}(?<!\.)={0,2})"),
    (("Basic ",), "token", r"(?=[A-Za-z+/]{0,200}[\d=])([A-Za-z0-9+/]{14,2000}={0,2})"),
    (("hooks.slack.com/services/", "discord.com/api/webhooks/"), "token", r"([\w/-]{20,200})"),
    (("AccountKey=", "SharedAccessKey="), "key", _UP_TO_SEMICOLON),
    (("Password=", "password=", "PASSWORD=", "Pwd=", "pwd=", "PWD="), "password", _UP_TO_SEMICOLON),
    (("://",), "password", r"(?:[^\s/?#@:]{0,200}:([^\s/?#\"]{1,200})|([0-9a-f]{32}))@"),
)
_AFTER_CUE = {cue: (kind, re.compile(rest, re.ASCII)) for cues, kind, rest in _FORMS for cue in cues}
_CUE = re.compile("|".join(map(re.escape, _AFTER_CUE)))
_PUNCTUATION = "-_. :="  # base64 has none of these, but for its last characters
_BARE_CUES = [cue for cue in _AFTER_CUE if set(cue).isdisjoint(_PUNCTUATION)]
_LONGEST_CUE, _WINDOW = max(map(len, _AFTER_CUE)), 1 << 15
_STARTS_OF_CUES = {cue[:length] for cue in _AFTER_CUE for length in range(1, len(cue)) if cue[:length].strip(":-")}
_INSIDE_A_WORD = re.compile(r"(?<!\\)(?<!%\w)[A-Za-z0-9]$")  # the n of a \n is no part of a word
_NOT_WORDS = re.compile(r"[0-9A-Z]|[a-z]{16}")
_PLACEHOLDER = re.compile(r"(?i)pass(word|wd)?|pwd|secret|x+|\W+|[$%<{\[].*|(your|my)[-_]?pass(word)?")
_IN_A_CONNECTION_STRING = re.compile(r"\w=[^;\n]*; ?$|\b(host|dbname|user)=[^\s,]+( \w+=[^\s,]+)* $")
_NEXT_SETTING = re.compile(r"; ?[\w ]{1,30}=")
_UNFINISHED = re.compile(r"[^\s\"']*|[A-Z ]*(-{0,5}|(?<=PRIVATE KEY)-----[\w+/=\s\\]*(-{1,5}[A-Z ]*-{0,4})?)")
_INTRODUCTION = re.compile(r"(?i)(://[^/@:\s]*:|(pass(word|wd)?|pwd|secret|token|key)\\?[\"']?\s?[=:]\s?\\?[\"']?)")
_INTRODUCES = re.compile(_INTRODUCTION.pattern + "$")
_FURTHEST_BACK = 20_100
_WORTH_REMEMBERING = 200
_MOST_REMEMBERED = 100_000
_clean: set[tuple[int, int]] = set()  # every step encodes the same long texts again


class PatternMatch(NamedTuple):
    start: int
    end: int
    kind: str  # key, token or password


def found_in(text: str) -> list[PatternMatch]:
    if len(text) < _WORTH_REMEMBERING:
        return list(_search(text)) if _CUE.search(text) else []
    if (identity := (hash(text), len(text))) in _clean:
        return []
    if not (found := list(_search(text))):
        if len(_clean) >= _MOST_REMEMBERED:
            _clean.clear()
        _clean.add(identity)
    return found


def unfinished_from(text: str) -> int:
    """Where a credential may have begun that more text would complete. The text's length, if nowhere."""
    for cue in _CUE.finditer(text, max(0, len(text) - _FURTHEST_BACK)):
        if _starts_here(text, cue.start()) and _UNFINISHED.fullmatch(text, cue.end()):
            return cue.start()
    starts = range(max(0, len(text) - _LONGEST_CUE), len(text))
    return next((at for at in starts if text[at:] in _STARTS_OF_CUES and _starts_here(text, at)), len(text))


def is_given_as_credential(text: str, start: int, end: int) -> bool:
    """Whether that part of the text stands where a password does, as in a URL or after `password=`."""
    return bool(_INTRODUCES.search(text, max(0, start - 100), start)) and not text[end : end + 1].isalnum()


def places_of_credentials(text: str) -> list[int]:
    """Where one would start. The whole text may be one, in a field that is named so."""
    return [0, *(it.end() for it in _INTRODUCTION.finditer(text))]


def _search(text: str) -> Iterator[PatternMatch]:
    at = 0
    while cue := _next_cue(text, at):
        kind, rest = _AFTER_CUE[cue[0]]
        match, at = _starts_here(text, cue.start()) and rest.match(text, cue.end()), cue.end()
        if not match:
            continue
        start, end = match.span(match.lastindex) if match.lastindex else (cue.start(), match.end())
        if not match.lastindex:
            is_real = bool(_NOT_WORDS.search(match[0]))
        else:
            is_real = not _PLACEHOLDER.fullmatch(text, start, end)
            if kind == "password" and cue[0].endswith("="):  # code has `password=` too
                before = _IN_A_CONNECTION_STRING.search(text, max(0, cue.start() - 200), cue.start())
                is_real = is_real and bool(before or _NEXT_SETTING.match(text, end))
        if is_real:
            yield PatternMatch(start, end, kind)
            at = end


def _next_cue(text: str, at: int) -> re.Match[str] | None:
    """The same as `_CUE.search`. In base64, looking for each of the few cues that can occur is ten times as fast."""
    while (stop := at + _WINDOW) < len(text):
        end = stop + _LONGEST_CUE
        if any(text.find(mark, at, end) >= 0 for mark in _PUNCTUATION):
            if (cue := _CUE.search(text, at, end)) and cue.start() < stop:
                return cue
        elif places := [place for bare in _BARE_CUES if (place := text.find(bare, at, end)) >= 0]:
            return _CUE.match(text, min(places))
        at = stop
    return _CUE.search(text, at)


def _starts_here(text: str, at: int) -> bool:
    return text[at] == ":" or not _INSIDE_A_WORD.match(text, max(0, at - 1), at)
