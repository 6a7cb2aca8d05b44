"""A patch cannot grow a value without limit."""

import pytest

from forkpoint.edits import json_patch, operations
from forkpoint.errors import EditError


@pytest.mark.parametrize("value", [[1], ["x" * 100_000]])
def test_copies_of_a_value_into_itself_are_refused_while_it_is_small(value):
    state, edits = {"value": value}, [{"op": "copy", "from": "/value", "path": "/value/-"}] * 30
    with pytest.raises(EditError, match="copies of one fork may add at most"):
        json_patch.apply(state, operations.parse(edits), {}, lambda it: it)
    assert 5 < len(state["value"]) < 20
