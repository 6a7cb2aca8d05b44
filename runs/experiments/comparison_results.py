"""How the variants of a comparison stand against its baseline."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from runs.experiments import results, statistics
from runs.experiments.results import Tally
from runs.models import Experiment


@dataclass(frozen=True)
class Results:
    edited: Tally
    unedited: Tally

    @property
    def p_value(self) -> float | None:
        return None if self.verdict == "unchecked" else statistics.p_value(self.edited.score, self.unedited.score)

    @property
    def verdict(self) -> str:
        found, counts = statistics.verdict(self.edited.score, self.unedited.score), Counter(self.edited.counts)
        counts.update(self.unedited.counts)
        has_only_failures = found == "chance" and not (counts["passed"] or counts["missed"])
        return "unchecked" if has_only_failures or (found == "open" and counts["check_error"]) else found


def of(experiment: Experiment) -> Results:
    attempts = results.of(experiment).attempts
    return Results(*(Tally([it for it in attempts if it.trial.variant == side]) for side in (1, 0)))
