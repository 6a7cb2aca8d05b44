"""matplotlib's figures: their pictures, and those that pyplot has open. Import it only once matplotlib is."""

from __future__ import annotations

import copyreg
import hashlib
import io
import pickle
import warnings
from typing import Any

import cloudpickle
from matplotlib._pylab_helpers import Gcf
from matplotlib.cbook import CallbackRegistry
from matplotlib.figure import Figure
from PIL import Image


def drawn(figure: Figure) -> Image.Image:
    """From a copy, since drawing moves the parts of a figure that lays itself out."""
    png = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pickle.loads(_pickled(figure, _Copier)).savefig(png, format="png", pil_kwargs={"compress_level": 0})
    return Image.open(png)


def fingerprint(figure: Figure) -> bytes:
    """Within one process, it is the same for as long as the figure is."""
    return hashlib.sha256(_pickled(figure, _Fingerprinter)).digest()


def open_ones() -> dict[Any, Any]:
    """By their numbers. The current one is last."""
    return {number: manager.canvas.figure for number, manager in Gcf.figs.items()}


def reopen(figures: dict[Any, Any]) -> None:
    """Unpickling has opened them, under new numbers and in another order."""
    Gcf.figs.clear()
    for number, figure in figures.items():
        figure.canvas.manager.num = number
        Gcf._set_new_active_manager(figure.canvas.manager)


def _pickled(figure: Figure, pickler: type[_Copier]) -> bytes:
    pickler(file := io.BytesIO(), protocol=5).dump(figure)
    return file.getvalue()


class _Copier(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, Figure):
            return super().reducer_override(value)
        state: Any = value.__getstate__()
        state.pop("_restore_to_pylab", None)
        return copyreg.__newobj__, (type(value),), state  # type: ignore[attr-defined]


class _Fingerprinter(_Copier):
    def reducer_override(self, value: Any) -> Any:
        """A registry counts each time that it is pickled."""
        return (tuple, ()) if type(value) is CallbackRegistry else super().reducer_override(value)
