"""Checks that are functions."""

from fakes import wait_for


def ends_as_before(output, original):
    said, before = (it["messages"][-1]["content"] for it in (output, original["output"]))
    return said == before, f"It said {said}."


def waits(output):
    """Until the file that the run was told of is there."""
    wait_for(output["to"])
    return True
