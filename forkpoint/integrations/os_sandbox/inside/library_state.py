"""What code leaves in its libraries, besides its variables: random generators, options, and pyplot's figures."""

from __future__ import annotations

import importlib
import random
import sys
from typing import Any

_PANDAS_OPTIONS = (
    *("max_rows", "min_rows", "max_columns", "max_colwidth", "width"),
    *("precision", "float_format", "expand_frame_repr"),
)


def open_figures() -> dict[Any, Any]:
    if "matplotlib.pyplot" not in sys.modules:
        return {}
    from forkpoint.integrations.os_sandbox import figures

    return figures.open_ones()


def taken() -> dict[str, Any]:
    """By the module that each part belongs to."""
    found: dict[str, Any] = {"random": random.getstate()}
    if numpy := sys.modules.get("numpy"):
        found["numpy"] = {name: it for name, it in numpy.get_printoptions().items() if name != "override_repr"}
    if generator := sys.modules.get("numpy.random"):
        found["numpy.random"] = generator.get_state()
    if pandas := sys.modules.get("pandas"):
        found["pandas"] = {name: pandas.get_option(f"display.{name}") for name in _PANDAS_OPTIONS}
    if matplotlib := sys.modules.get("matplotlib"):
        usual = dict(dict.items(matplotlib.rcParamsOrig))
        found["matplotlib"] = {name: it for name, it in dict.items(matplotlib.rcParams) if it != usual.get(name)}
    if figures := open_figures():
        found["matplotlib.pyplot"] = figures
    return found


def restore(found: dict[str, Any]) -> None:
    for name, state in found.items():
        module = importlib.import_module(name)
        if name == "random":
            module.setstate(state)
        elif name == "numpy":
            module.set_printoptions(**state)
        elif name == "numpy.random":
            module.set_state(state)
        elif name == "pandas":
            for option, value in state.items():
                module.set_option(f"display.{option}", value)
        elif name == "matplotlib":
            module.rcParams.update(state)
        else:
            from forkpoint.integrations.os_sandbox import figures

            figures.reopen(state)
