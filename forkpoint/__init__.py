"""The library that runs beside an agent: it records runs, and forks and replays them.

It knows nothing of Django and keeps to Python 3.10, since it loads in the user's interpreter. Importing this module
loads no other package. docs/architecture.md describes its layers.

PYTEST_DONT_REWRITE: `forkpoint record` imports it before pytest starts, which would warn of that.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from forkpoint.guest.activation import Recorder

__all__ = ["record"]


def record(
    *, sample: float | None = None, only_failed: bool | None = None, hide: Sequence[str] | str | None = None
) -> Recorder:
    """Records every graph and smolagents agent that this process runs from now on, or within a `with` block.

    `sample` is the share of calls to record, from 0 to 1. `only_failed` keeps only the calls that raise. `hide` names
    the fields to leave out, as in `/customer/email`. What is not given comes from the environment.
    """
    from forkpoint.guest import activation

    return activation.start(sample, only_failed, hide)
