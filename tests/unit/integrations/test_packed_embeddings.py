"""Embeddings are stored as one buffer, and come back as the same numbers of the same type."""

import numpy as np
import pytest

from forkpoint.integrations.langchain.embedding_calls import _packed, _restored


@pytest.mark.parametrize("kind", [float, np.float16, np.float32, np.float64])
def test_vectors_of_one_kind_of_float_are_packed(kind):
    vectors = [[kind(0.1), kind(-2)], [kind(1e-3), kind(7)]]
    stored, size = _packed(vectors, is_query=False)
    restored = _restored(stored, is_query=False)
    assert size == 32 and restored == vectors and {type(it) for vector in restored for it in vector} == {kind}


@pytest.mark.parametrize("vectors", [[], [[]], [[1.0], [1.0, 2.0]], [[1.0, 2]], [[1.0, np.float64(2)]], [(1.0,)]])
def test_any_others_are_left_as_they_are(vectors):
    assert _packed(vectors, is_query=False) == (vectors, 0)
