"""Finds text in any case. PostgreSQL's own folding depends on the database's locale, and in C knows only ASCII."""

from __future__ import annotations

import functools
from typing import Any

from django.db.models import Func, TextField, Value
from django.db.models.functions import Cast, Replace
from django.db.models.lookups import Contains

_LAST_WITH_CASE = 0x1E943


def contains(field: str, text: str) -> Contains:
    """A condition for `filter`. Only the letters that can matter to this text are folded."""
    sought = text.casefold()
    folds = {letter: folded for letter, folded in _folds().items() if set(folded) & set(sought)}
    single = {letter: folded for letter, folded in folds.items() if len(folded) == 1}
    column: Any = Func(
        Cast(field, TextField()),
        Value("".join(single)),
        Value("".join(single.values())),
        function="translate",
        output_field=TextField(),
    )
    for letter, folded in folds.items():
        if len(folded) > 1 and folded in sought:  # as ß is ss
            column = Replace(column, Value(letter), Value(folded), output_field=TextField())
    return Contains(column, sought)


@functools.cache
def _folds() -> dict[str, str]:
    return {
        letter: folded for letter in map(chr, range(_LAST_WITH_CASE + 1)) if (folded := letter.casefold()) != letter
    }
