"""Python's file functions do in a run and in its fork just what they do bare."""

import sys

from tests.support import file_operations


def test_random_operations_agree_with_the_bare_ones_and_a_fork_changes_nothing(tmp_path):
    file_operations.check(sys.executable, tmp_path, seeds=40)
