"""Each Python binds the file functions in other places, so the random operations run on every one that is installed."""

import subprocess

import pytest

from tests.support import file_operations
from tests.support.environments import uv


@pytest.mark.parametrize("version", ["3.10", "3.12", "3.13", "3.14"])
def test_random_operations_agree_with_the_bare_ones(version, tmp_path):
    try:
        uv("venv", "--no-python-downloads", "--python", version, tmp_path / "python")
    except subprocess.CalledProcessError:
        pytest.skip(f"Python {version} is not installed.")
    uv("pip", "install", "--python", tmp_path / "python", "langgraph", "wrapt", "cloudpickle")
    file_operations.check(tmp_path / "python/bin/python", tmp_path, seeds=200)
