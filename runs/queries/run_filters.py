"""The filters of the list of runs, as the page's address and the API spell them."""

from __future__ import annotations

import contextlib
import json
import math
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from forkpoint.errors import InvalidError
from forkpoint.store.calls import KINDS_WITH_EFFECTS
from forkpoint.text import printable
from runs.costs import spending
from runs.models import Call, Log, Recording, Run
from runs.queries import case_folding, runs

LONGEST, MOST_LABELS = 1000, 20
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}
_REJECTED = Q(source="stub", status="failed")


@dataclass(frozen=True)
class RunFilters:
    """Each is the text that was given, and an empty one lets every run through."""

    agent: str = ""
    status: str = ""
    text: str = ""
    experiment: str = ""
    since: str = ""
    until: str = ""
    min_cost: str = ""
    max_cost: str = ""
    unpriced: str = ""
    has_error: str = ""
    error: str = ""
    tool: str = ""
    thread: str = ""
    tag: list[str] = field(default_factory=list)
    metadata: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Matches:
    runs: QuerySet[Run]
    undecided: int = 0  # left out by a bound on cost that they may be within, since a price is not known


def matching(filters: RunFilters) -> Matches:
    _check_sizes(filters)
    found = runs.matching(filters.agent, filters.status, filters.text, filters.experiment)
    found = _with_labels(_in_time(found, filters), filters)
    if thread := printable(filters.thread.strip()):
        found = _of_thread(found, thread)
    if tool := printable(filters.tool.strip()):
        called = Call.objects.filter(kind__in=KINDS_WITH_EFFECTS, name=tool).exclude(_REJECTED)
        found = found.filter(pk__in=called.values("run"))
    if (has_error := switch("has_error", filters.has_error)) is not None:
        found = found.filter(_erred("") if has_error else ~_erred(""))
    if error := printable(filters.error.strip()):
        found = found.filter(_erred(error))
    return _in_cost(found, filters)


def moment(name: str, text: str) -> datetime | None:
    """A time with its zone, or a span back from now."""
    if not (text := text.strip()):
        return None
    if span := re.fullmatch(r"([0-9]{1,5})([mhd])", text):
        return timezone.now() - timedelta(**{_UNITS[span[2]]: int(span[1])})
    with contextlib.suppress(ValueError, OverflowError):
        found = datetime.fromisoformat(re.sub(r"(:[0-9.]+) ([0-9:]{2,5})$", r"\1+\2", text))  # + is a space in a URL
        if found.tzinfo:
            return found.astimezone(timezone.get_default_timezone())
    raise InvalidError(
        f"{name} is a time with its zone, as in 2030-03-25T14:30+01:00 or 2030-03-25T13:30Z, or how long ago, as in"
        f" 30m, 24h or 7d. {text!r:.60} is neither."
    )


def dollars(name: str, text: str) -> float | None:
    if not (text := text.strip()):
        return None
    with contextlib.suppress(ValueError):
        if 0 <= (amount := float(text.removeprefix("$"))) < math.inf:
            return amount
    raise InvalidError(f"{name} is a number of US dollars from 0 up, as in 0.05, and not {text!r:.60}.")


def switch(name: str, text: str) -> bool | None:
    if text.lower() not in ("", "true", "false"):
        raise InvalidError(f"{name} is true or false, and not {text!r:.60}.")
    return text.lower() == "true" if text else None


def _check_sizes(filters: RunFilters) -> None:
    for name, given in vars(filters).items():
        texts = given if isinstance(given, list) else [given]
        if len(texts) > MOST_LABELS:
            raise InvalidError(f"{name} can be given at most {MOST_LABELS} times.")
        if any(len(it) > LONGEST for it in texts):
            raise InvalidError(f"{name} has more than {LONGEST:,} characters.")


def _in_time(found: QuerySet[Run], filters: RunFilters) -> QuerySet[Run]:
    since, until = moment("since", filters.since), moment("until", filters.until)
    if since and until and since > until:
        raise InvalidError("since is later than until, so no run can match. Swap them.")
    found = found.filter(created_at__gte=since) if since else found
    return found.filter(created_at__lt=until) if until else found


def _erred(text: str) -> Q:
    """The run failed, or a call or a step of its own did. A rejection is no error."""

    def having(column: str) -> Q:
        return Q(case_folding.contains(column, text)) if text else Q()

    calls = Call.objects.filter(having("error"), run=OuterRef("pk"), status="failed").exclude(_REJECTED)
    steps = Log.objects.filter(having("text"), run=OuterRef("pk"), kind="traceback")
    return (Q(error__isnull=False) & having("error")) | Q(Exists(calls)) | Q(Exists(steps))


def _of_thread(found: QuerySet[Run], thread: str) -> QuerySet[Run]:
    """A run that was started here is a thread of its own, unless its config names one."""
    spelt = (f'"thread_id": {json.dumps(it)}{end}' for it in _meanings(thread) for end in ",}")
    named = Q(*(("settings__contains", it) for it in spelt), _connector=Q.OR) & Q(parent=None, recorded__isnull=True)
    elsewhere = Q(recorded__contains={"thread": thread}) | Q(imported__contains={"thread": thread})
    return found.alias(settings=Cast("config", TextField())).filter(elsewhere | named | Q(pk=runs.as_id(thread)))


def _with_labels(found: QuerySet[Run], filters: RunFilters) -> QuerySet[Run]:
    """Those that a program recorded with all of these, in any of their turns."""
    for tag in filter(None, filters.tag):
        found = found.filter(recorded__contains={"tags": [printable(tag)]})
    for pair in filter(None, filters.metadata):
        key, has_value, text = printable(pair).partition("=")
        if not has_value:
            raise InvalidError(f"A filter on metadata is KEY=VALUE, as in user=u1, and {pair!r} has no =.")
        parts = [{"metadata": {key: value}} for value in _meanings(text)]
        turns = Recording.objects.filter(Q(*(("about__contains", it) for it in parts), _connector=Q.OR))
        found = found.filter(
            Q(*(("recorded__contains", it) for it in parts), pk__in=turns.values("run"), _connector=Q.OR)
        )
    return found


def _meanings(text: str) -> list[object]:
    """As text, and as the number, true, false or null that it may spell."""
    is_scalar = re.fullmatch(r"true|false|null|-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,40})?(e[-+]?[0-9]{1,2})?", text)
    return [text, json.loads(text)] if is_scalar else [text]


def _in_cost(found: QuerySet[Run], filters: RunFilters) -> Matches:
    """What is known of a cost is only its least, so a run with an unknown price is never under a bound."""
    least, most = dollars("min_cost", filters.min_cost), dollars("max_cost", filters.max_cost)
    unpriced = switch("unpriced", filters.unpriced)
    if least is None and most is None and unpriced is None:
        return Matches(found)
    least, most = least or 0, math.inf if most is None else most
    if least > most:
        raise InvalidError("min_cost is more than max_cost, so no run can match. Swap them.")
    kept, undecided = [], 0
    for key, (known, is_whole) in spending.known_costs(found).items():
        if known > most or unpriced is is_whole:
            continue
        if known >= least and (is_whole or most == math.inf):
            kept.append(key)
        else:
            undecided += not is_whole
    return Matches(runs.among(found, kept), undecided)
