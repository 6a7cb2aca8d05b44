"""The statistics behind an experiment's verdicts."""

import random

import pytest

from runs.experiments.statistics import Score, corrected, findings, p_value


def whole(passed, size):
    return Score(passed, size, size)


def verdicts(baseline, *variants):
    return [it.verdict for it in findings([[(variant, baseline)] for variant in variants])]


def test_the_statistics_agree_with_published_examples():
    assert p_value([(whole(1, 10), whole(11, 14))]) == pytest.approx(0.002759, abs=1e-6)
    assert p_value([(whole(3, 4), whole(1, 4))]) == pytest.approx(34 / 70)
    assert p_value([(whole(5, 5), whole(5, 5))]) == 1
    assert whole(81, 263).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert whole(0, 20).interval == pytest.approx((0, 0.1611), abs=1e-4)
    assert corrected([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_runs_are_compared_only_with_themselves():
    # Of the 36 ways to deal out two passes among each run's four forks, two are as one-sided as this.
    assert p_value([(whole(2, 2), whole(0, 2))] * 2) == pytest.approx(2 / 36)
    # The variant's forks are mostly from the easy run, so the sums of 20 in 22 and 2 in 22 would mislead.
    assert p_value([(whole(20, 20), whole(2, 2)), (whole(0, 2), whole(0, 20))]) == 1


def test_forks_with_no_outcome_count_against_a_finding():
    assert verdicts(Score(0, 5, 10), Score(5, 5, 10)) == ["open"] and p_value([(whole(5, 5), whole(0, 5))]) < 0.05
    assert verdicts(Score(0, 9, 10), Score(9, 9, 10)) == ["better"]
    assert verdicts(whole(4, 4), whole(0, 4)) == ["worse"]
    assert verdicts(whole(0, 3), whole(3, 3)) == ["chance"]


def test_a_finding_must_survive_the_correction_for_the_other_variants():
    assert verdicts(whole(0, 4), whole(4, 4)) == ["better"]
    assert verdicts(whole(0, 4), whole(4, 4), whole(1, 4)) == ["chance", "chance"]
    assert verdicts(whole(0, 5), whole(5, 5), whole(4, 5)) == ["better", "better"]
    assert verdicts(whole(0, 5), Score(3, 3, 5), whole(4, 5), whole(1, 5)) == ["open", "open", "chance"]


def test_variants_that_do_nothing_seldom_get_a_finding():
    draw, false = random.Random(1), 0
    for _ in range(300):
        rows = [[whole(sum(draw.random() < rate for _ in range(10)), 10) for _ in range(5)] for rate in (0.2, 0.5, 0.8)]
        found = findings([[(row[at], row[0]) for row in rows] for at in range(1, 5)])
        false += any(it.verdict != "chance" for it in found)
    assert 0 < false <= 15
