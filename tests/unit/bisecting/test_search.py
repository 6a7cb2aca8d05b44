"""The search for the deciding step, on simulated forks. `scripts/benchmark search` measures it on many more."""

import random

import pytest

from runs.bisecting.search import AT_ONCE, NO_POINT, Finding, Fork, Search
from tests.support.simulated_runs import planted, searched


def test_it_finds_a_planted_step_and_blames_none_in_a_run_that_fails_from_the_start():
    found = [planted(seed, 100) for seed in range(20)]
    assert sum(it.is_right for it in found) >= 19
    assert sorted(len(it.forks) for it in found)[10] <= 35
    assert [planted(seed, 100, healthy=None).search.finding for seed in range(10)] == [Finding.START] * 10


@pytest.mark.parametrize("rates", [{"healthy": (0.5, 0.5)}, {"spoilt": (0.35, 0.35)}])
def test_without_a_clear_collapse_it_gives_a_range_and_no_wrong_step(rates):
    found = [planted(seed, 30, **rates) for seed in range(10)]
    assert not any(it.is_wrong for it in found) and sum(it.is_in_range for it in found) >= 9
    assert max(len(it.forks) for it in found) == 30


@pytest.mark.parametrize(("last", "finding"), [(1, Finding.STEP), (0, Finding.NOT_REPEATED)])
def test_if_every_fork_passes_it_blames_the_last_step_only_if_that_can_have_decided(last, finding):
    search = searched(9, [1] * 10, [1] * 9 + [last], 100, random.Random(0)).search
    assert (search.answer, search.finding) == (9, finding)


def test_it_forks_beside_the_steps_that_have_weight_but_can_still_blame_another():
    weights = [1, 0.01, 0.01, 0.01] * 8
    found = searched(12, [0.9] * 13 + [0] * 19, weights, 100, random.Random(0))
    assert found.is_right and {it.point % 4 for it in found.forks} <= {0, 1}
    assert searched(14, [0.9] * 15 + [0] * 17, weights, 100, random.Random(0)).is_right


def test_a_fork_with_no_verdict_may_have_been_one_that_passed():
    failed, unjudged = [Fork(0, False)] * 12, [Fork(0, None)] * 12
    assert Search([1] * 10, failed).finding == Finding.START
    unsure = Search([1] * 10, failed + unjudged)
    assert unsure.finding == Finding.RANGE and unsure.range[0] == NO_POINT < unsure.range[1]


def test_a_step_is_named_only_with_a_fork_that_passed_just_before_it():
    search = Search([0.001, 1, 0.001, 0.001], [Fork(0, True)] * 8 + [Fork(2, False)] * 8)
    assert search.confidence > 0.99 and search.finding == Finding.RANGE
    assert (search.next_points(), search.next_points([1])) == ([1], [])


def test_forks_that_run_together_are_spread_out():
    search = Search([1] * 5000)
    first = search.next_points()
    assert len(set(first)) == AT_ONCE and search.next_points(first[:1]) == first[1:]
