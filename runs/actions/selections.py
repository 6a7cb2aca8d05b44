"""What is done to several runs at once."""

from __future__ import annotations

from dataclasses import dataclass, field
from uuid import UUID

from django.db import OperationalError, transaction

from forkpoint.errors import ForkpointError, InvalidError, NotFoundError, TooLargeError, WrongMomentError
from forkpoint.store.postgres import outages
from runs.experiments import cancellation
from runs.models import Experiment, Run
from runs.queries import runs

MOST = 500


@dataclass
class Deletion:
    runs: list[Run] = field(default_factory=list)  # those that go
    refused: list[tuple[Run, str]] = field(default_factory=list)  # each with the reason
    gone: int = 0  # deleted already
    experiments: int = 0  # searches and tries that go with the runs


def checked(given: list[str]) -> list[UUID]:
    if not given:
        raise InvalidError("No run is selected. Tick at least one.")
    if len(given) > MOST:
        raise TooLargeError(f"At most {MOST} runs can be selected, and these are {len(given):,}.")
    for key in given:
        if not runs.as_id(key).int:
            raise InvalidError(f"{key!r:.60} is not the id of a run.")
    return list(dict.fromkeys(map(runs.as_id, given)))


def plan(given: list[str]) -> Deletion:
    """What `delete` would do."""
    keys = checked(given)
    found = runs.visible().defer(*runs.BULKY).in_bulk(keys)
    planned = Deletion(gone=len(keys) - len(found))
    for run in (found[key] for key in keys if key in found):
        if reason := _objection(run):
            planned.refused.append((run, reason))
        else:
            planned.runs.append(run)
    planned.experiments = Experiment.objects.filter(run__in=planned.runs).exclude(kind=Experiment.COMPARISON).count()
    return planned


def delete(given: list[str]) -> Deletion:
    """Each run goes in a transaction of its own, so one that cannot be deleted holds back no other."""
    planned = plan(given)
    done = Deletion(refused=planned.refused, gone=planned.gone)
    for run in planned.runs:
        try:
            _delete(run)
            done.runs.append(run)
        except NotFoundError:
            done.gone += 1
        except ForkpointError as error:
            done.refused.append((run, str(error)))
        except OperationalError as error:
            if not outages.is_lock_timeout(error):
                raise
            done.refused.append((run, "Something else is changing it. Try again in a moment."))
    return done


@transaction.atomic
def _delete(run: Run) -> None:
    run = runs.get(run.id, runs.visible().select_for_update(no_key=True))
    if reason := _objection(run):  # it has just been given another turn
        raise WrongMomentError(reason)
    cancellation.delete_run(run)


def _objection(run: Run) -> str:
    return "" if run.has_ended or run.is_from_elsewhere else f"It is {run.status}. Cancel it first, or let it end."
