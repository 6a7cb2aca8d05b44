"""An error stays short."""

import pytest

from forkpoint.errors import ForkpointError


@pytest.mark.parametrize("quoted", ["k" * 10_000_000, "k " * 5_000_000], ids=["word", "words"])
def test_an_error_keeps_its_start_and_its_end_however_much_it_quotes(quoted):
    message = str(ForkpointError(f"There is no {quoted!r}. Choose another."))
    assert message.startswith("There is no 'k") and message.endswith("Choose another.") and len(message) < 7000
