"""Hypothesis strategies for the values that an agent keeps in its state."""

import collections
import dataclasses

from graph_cases import Box, Colour, Line
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass
class Area:
    side: object
    area: int = dataclasses.field(init=False, default=7)


TEXT = st.text(st.characters(exclude_categories=()), max_size=200)
HASHABLE = (
    st.none() | st.booleans() | st.integers() | TEXT | st.binary(max_size=20) | st.dates() | st.sampled_from(Colour)
)
LEAVES = HASHABLE | st.floats() | st.decimals() | st.datetimes() | st.uuids() | st.integers(2**100, 2**101)
LEAVES |= st.builds(Line, colour=st.sampled_from(Colour), count=st.integers(1)) | st.builds(
    Box, st.integers(), st.dates()
)
VALUES = st.recursive(
    LEAVES | st.builds(AIMessage, st.text()) | st.lists(st.integers(), min_size=30, max_size=70),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.tuples(inner, inner)
        | st.dictionaries(TEXT | HASHABLE, inner, max_size=4)
        | st.dictionaries(TEXT, inner, max_size=3).map(lambda items: collections.defaultdict(list, items))
        | st.builds(Point, inner, inner)
        | st.builds(Area, inner)
        | st.sets(st.integers(0, 7))
    ),
    max_leaves=12,
)
