from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from runs import notify
from runs.engine.errors import WrongMomentError
from runs.models import Run
from runs.queries import runs


@contextmanager
def locked(run: Run, verb: str, *statuses: str) -> Iterator[Run]:
    """The run as it is now, saved and announced on leaving. With statuses, it must have one of them."""
    with transaction.atomic():
        run = runs.get(run.id, runs.visible().select_for_update(no_key=True))
        if statuses and run.status not in statuses:
            raise WrongMomentError(f"This run is {run.status}. It can {verb} only when it is {_either(statuses)}.")
        yield run
        run.save()
        notify.run_changed(run)


def _either(words: tuple[str, ...]) -> str:
    return f"{', '.join(words[:-1])} or {words[-1]}" if len(words) > 1 else words[0]
