"""Calls that a run makes again and again with the same arguments."""

from __future__ import annotations

from collections.abc import Sequence

from runs.models import Call, Run
from runs.queries import prepared, timeline

FROM = 3  # twice is a retry

# A step that starts again makes its calls under the same keys, and those are not repeats.
_REPEATS = """
with made as (
    select match, width_bucket(min(checkpoint), %(turns)s::int[]) as turn, min(id) as first, max(id) as last
    from unnest(%(runs)s::uuid[], %(lasts)s::int[]) as span(run, last)
    join runs_call on run_id = span.run and head <= span.last and match = any(%(matches)s)
    group by match, task, key),
counted as (select first, last, row_number() over (partition by match, turn order by first) as nth from made)
select first, last, nth from counted where nth >= %(from)s and (first = any(%(ids)s) or last = any(%(ids)s))
"""


def repeats(run: Run, calls: Sequence[Call]) -> dict[int, int]:
    """By id, for those of these calls that are in a loop: how often their turn has then made that call."""
    if not (calls := [call for call in calls if call.match]):
        return {}
    spans = [*((holder, last) for holder, _, last in run.inherits), (str(run.id), (1 << 31) - 1)]
    given = {
        "runs": [holder for holder, _ in spans],
        "lasts": [last for _, last in spans],
        "turns": [after + 1 for after in timeline.ends_of_turns(run)],
        "matches": list({call.match for call in calls}),
        "ids": [call.id for call in calls],
        "from": FROM,
    }
    return {key: nth for *keys, nth in prepared.rows(_REPEATS, given, is_kept=False) for key in keys}
