"""What a step's log says, after the name of a node or a tool, when that did not run."""

HELD = " is held, so it did not run. Its recorded writes stand in."
CACHED = " did not run. Its cached result stands in."
CHANGED_TOOL = " has changed, but its new code did not run: it may have effects that cannot be replayed."
OTHER_PYTHON = " was recorded on another version of Python, so Forkpoint cannot tell if it has changed. It did not run."
