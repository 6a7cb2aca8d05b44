from __future__ import annotations

import itertools
from collections.abc import Iterable

from runs.models import Log


def joined(logs: Iterable[Log]) -> list[dict[str, str]]:
    """Output is stored as it comes. What one node printed in a row becomes one text."""
    groups = itertools.groupby(logs, lambda log: (log.node, log.kind, log.kind == "output" or log.pk))
    return [{"node": node, "kind": kind, "text": "".join(it.text for it in group)} for (node, kind, _), group in groups]
