"""The statistics behind an experiment's verdict."""

import pytest

from runs.experiments.statistics import Score, p_value, verdict


def test_the_statistics_agree_with_published_examples():
    assert p_value(Score(1, 10, 10), Score(11, 14, 14)) == pytest.approx(0.002759, abs=1e-6)
    assert p_value(Score(3, 4, 4), Score(1, 4, 4)) == pytest.approx(34 / 70)
    assert p_value(Score(5, 5, 5), Score(5, 5, 5)) == 1
    assert Score(81, 263, 263).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert Score(0, 20, 20).interval == pytest.approx((0, 0.1611), abs=1e-4)


def test_forks_with_no_outcome_count_against_a_finding():
    assert verdict(Score(5, 5, 10), Score(0, 5, 10)) == "open" and p_value(Score(5, 5, 10), Score(0, 5, 10)) < 0.05
    assert verdict(Score(9, 9, 10), Score(0, 9, 10)) == "better"
    assert verdict(Score(0, 4, 4), Score(4, 4, 4)) == "worse"
    assert verdict(Score(3, 3, 3), Score(0, 3, 3)) == "chance"
