"""It starts to record after its graph was built."""

from common import effect, record, say
from support import graph

record()
effect("late")
say(graph.with_config(configurable={"user_id": "eve"}).invoke({"messages": [("user", "hi")]}))
