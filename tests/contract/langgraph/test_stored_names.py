"""The store knows LangGraph's stored names without importing it."""

from langgraph._internal import _constants
from langgraph.checkpoint.base import WRITES_IDX_MAP
from langgraph.pregel._algo import task_path_str

from forkpoint.store import langgraph_names as ours


def test_they_are_langgraphs_own():
    for name in ("RESUME", "RETURN", "INTERRUPT", "ERROR"):
        assert getattr(ours, name) == getattr(_constants, name)
    assert (ours.SENDS, ours.NO_TASK) == (_constants.TASKS, _constants.NULL_TASK_ID)
    assert WRITES_IDX_MAP[ours.RESUME] == ours.RESUME_INDEX
    assert task_path_str((_constants.PULL, "node")) == f"{ours.BY_EDGE}node"
