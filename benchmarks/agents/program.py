"""A program that calls the stock agent of tool_user.py, and prints what it measured.

Its arguments are what to measure, and `recorded` or `bare`.
"""

import json
import sys
import time

started = time.perf_counter()
if sys.argv[2] == "recorded":
    import forkpoint

    forkpoint.record()

import psutil  # noqa: E402
from tool_user import graph  # noqa: E402

STEPS, CALLS = 21, 200


def ask(earlier: int = 0) -> None:
    """With 20 earlier messages, the model answers at once."""
    graph.invoke({"messages": ["hello"] * (earlier + 1)})


if sys.argv[1] == "start":
    ask(20)
    print(json.dumps((time.perf_counter() - started) * 1000))
elif sys.argv[1] == "steps":
    ask()
    before = time.process_time()
    for _ in range(CALLS):
        ask()
    if sys.argv[2] == "recorded":
        forkpoint.record().stop()  # which waits for the disk
    print(json.dumps((time.process_time() - before) * 1000 / CALLS / STEPS))
else:
    sizes = []
    for count in (1000, 9000):
        for request in range(count):
            graph.invoke({"messages": [f"request {request}"] * 19}, {"configurable": {"api_key": f"key-{request:020}"}})
        sizes.append(psutil.Process().memory_info().rss / (1 << 20))
    print(json.dumps(sizes))
