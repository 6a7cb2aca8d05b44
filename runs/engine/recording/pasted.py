"""What people type is stored as typed. Only this process can tell which parts of it are the agent's secrets."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ..masking import SECRETS
from .recorder import Recorder

_TYPED = """
select pasted, input, turns, config, context, to_json(name)::text as name,
       array(select coalesce(answer, 'null') from runs_approval where run_id = run.id)
       || array(select to_json(reason)::text from runs_approval where run_id = run.id) as answers
from runs_run as run where id = %s
"""


def note(recorder: Recorder) -> None:
    """For an export to mask. Call it inside a commit. It stores no value that the run's rows do not hold already."""
    row = recorder.database.rows(_TYPED, recorder.run.id)[0]
    known = json.loads(row.pop("pasted"))
    typed = [json.loads(text or "null") for text in (*row.pop("answers"), *row.values())]
    found = {
        name: SECRETS.join(["", name])
        for text in _texts(typed)
        for name in (SECRETS.split(text) or [])[1::2]
        if not name.startswith(("config.", "context."))  # an export finds those by their names
        if SECRETS.join(["", name]) in text  # the variable may have changed since
    }
    if found.keys() - known.keys():
        recorder.set(pasted=json.dumps(known | found))


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, (list, dict)):
        for item in [*data, *data.values()] if isinstance(data, dict) else data:
            yield from _texts(item)
