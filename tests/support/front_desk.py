"""Drives tests/agents/front_desk.py, and finds the runs that it records."""

import json
import subprocess
import sys
import uuid

from tests.support.product import AGENTS, Run, environment, until


class FrontDesk:
    def __init__(self, product):
        self.product = product
        self.process = subprocess.Popen(
            [sys.executable, "front_desk.py"],
            cwd=AGENTS,
            env=environment(FORKPOINT_SPOOL=product.data / "spool"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def thread(self, graph):
        return Thread(self, graph)

    def close(self):
        self.process.kill()
        self.process.communicate()


class Thread:
    def __init__(self, desk, graph):
        self.desk, self.graph, self.id, self.calls = desk, graph, uuid.uuid4().hex, 0

    def begin(self, input=None, user=None, tags=(), metadata=None, **asked):
        config = {"configurable": {"thread_id": self.id, "user": user}, "tags": tags, "metadata": metadata or {}}
        line = json.dumps({"graph": self.graph, "input": input, "config": config, **asked})
        print(line, file=self.desk.process.stdin, flush=True)
        self.calls += 1

    def call(self, input=None, **options):
        """What the program got, once the server has all of it."""
        self.begin(input, **options)
        result = json.loads(self.desk.process.stdout.readline())
        over = "select count(*) from runs_recording where state = 'over' and about ->> 'thread' = %s"
        until(lambda: self.desk.product.sql(over, self.id) == [(self.calls,)], "the recording to be loaded")
        return result

    @property
    def run(self):
        (found,) = until(lambda: self.desk.product.items(f"/runs?thread={self.id}"), "the thread's run")
        return Run(self.desk.product, found)


def delete_recorded(product):
    """So that the shared server lists no recorded agent."""
    families = "select family from runs_run where recorded is not null"
    for (key,) in product.sql(f"select id from runs_run where not is_deleted and family in ({families})"):
        product.send("DELETE", f"/runs/{key}")
