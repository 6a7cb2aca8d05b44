"""Plain JSON gets the same cell from the web process as from an agent's process."""

import json

from hypothesis import example, given
from hypothesis import strategies as st

from forkpoint.values import json_cells
from forkpoint.values.blobs import Blobs
from forkpoint.values.cells import Cells
from forkpoint.values.encoder import Encoder
from forkpoint.values.stored_value import Value

TEXT = st.text(st.characters(), max_size=200)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
)


@given(JSON)
@example({"#": "x", "pages": ["list", []], "$type": "\0\ud800"})
@example([list(range(1100)), {str(n): "x" * n for n in range(130)}, 10**200])
def test_json_reads_back_the_same_and_has_the_cell_that_a_checkpoint_would(data):
    blobs = Blobs(lambda digests, new: {})
    cell = json_cells.encode(data, blobs.put)
    assert json.dumps(Value.parse(cell, Cells(blobs.fetch)).json()) == json.dumps(data)
    assert cell == Encoder(blobs).exact(data)
