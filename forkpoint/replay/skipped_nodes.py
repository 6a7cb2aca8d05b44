"""What a step's log says, after a node's name, when that node did not run."""

HELD = " is held, so it did not run. Its recorded writes stand in."
CACHED = " did not run. Its cached result stands in."
