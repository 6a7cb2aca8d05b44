"""The secrets that were typed into a run's inputs, found without reading a long text more than once."""

from __future__ import annotations

from forkpoint.masking import masks, setting_names
from forkpoint.values.cells import LONG, TextStart
from runs.memo import Memo
from runs.models import Run
from runs.queries import values

_IN_LONG_TEXTS = Memo[list[str]](10_000)  # by digest


def texts_of(run: Run) -> list[str]:
    """Each sealed secret, as it is stored."""
    cells = values.glance(LONG)
    inputs = [values.read(cell, cells).json() for cell in (run.input, run.turns)]
    return [sealed for _, _, text in setting_names.texts_in(inputs, "", "") for sealed in _sealed_in(text)]


def _sealed_in(text: str) -> list[str]:
    if isinstance(text, TextStart):
        return _IN_LONG_TEXTS.of(text.digest, lambda: _sealed_in(values.reader().page(text.digest)))
    return [match[0] for match in masks.SEALED.finditer(text)]
