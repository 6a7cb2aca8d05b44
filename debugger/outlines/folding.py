"""Finds what repeats in a sequence of steps."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

LONGEST_ROUND, FEWEST_ROUNDS = 12, 4


class Fold(NamedTuple):
    """The items from `start` up to `stop` repeat the round just before them. One more round follows."""

    start: int
    stop: int
    rounds: int


def repeats(keys: Sequence[Hashable]) -> list[Fold]:
    folds, at = [], 0
    while at < len(keys):
        rounds = {size: _rounds(keys, at, size) for size in range(1, LONGEST_ROUND + 1)}
        size = max(rounds, key=lambda it: (rounds[it] >= FEWEST_ROUNDS, it * (rounds[it] - 2), -it))
        if rounds[size] < FEWEST_ROUNDS:
            at += 1
            continue
        folds.append(Fold(at + size, at + size * (rounds[size] - 1), rounds[size] - 2))
        at += size * rounds[size]
    return folds


def _rounds(keys: Sequence[Hashable], start: int, size: int) -> int:
    end = start + size
    while end < len(keys) and keys[end] == keys[end - size]:
        end += 1
    return (end - start) // size
