"""A list that was encoded before gets the cell that a new encoder would give it."""

from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from forkpoint.values.blobs import Blobs
from forkpoint.values.encoder import Encoder

CHANGES = [
    lambda items, at: items.append(AIMessage(str(at))),
    lambda items, at: items.extend(AIMessage("more") for _ in range(at)),
    lambda items, at: items.pop(at),
    lambda items, at: items.insert(at, items[-1]),
    lambda items, at: items.__setitem__(at, AIMessage("another")),
    lambda items, at: setattr(items[at], "content", f"{items[at].content}!"),
    lambda items, at: items[at].additional_kwargs.setdefault("seen", []).append(at),
    lambda items, at: None,
]


@given(st.integers(13, 40), st.lists(st.tuples(st.sampled_from(CHANGES), st.integers(0, 40)), max_size=12))
def test_a_list_that_grows_shrinks_and_changes_in_place(length, changes):
    items, blobs = [AIMessage(str(at)) for at in range(length)], Blobs(lambda digests, new: {})
    Encoder(blobs).exact(items)
    for change, at in changes:
        change(items, at % min(len(items), 36))
        assert Encoder(blobs).exact(items) == Encoder(Blobs(lambda digests, new: {})).exact(items)
