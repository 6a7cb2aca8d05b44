"""The MCP server of the test projects, and runs that call its `pay` tool."""

import json
import shutil
import socket
import subprocess
import sys

from tests.support.product import AGENTS, until


class Till:
    """The project, and its server over HTTP."""

    def __init__(self, folder, project="mcp_project", python=sys.executable):
        self.folder, self.process, self.python = shutil.copytree(AGENTS / project, folder), None, python
        (folder / "calls").touch()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def start(self):
        if self.process is None or self.process.poll() is not None:
            self.process = subprocess.Popen([self.python, "till.py", str(self.port)], cwd=self.folder)
            until(self._is_listening, "the MCP server")

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def calls(self):
        return [tuple(map(int, line.split())) for line in (self.folder / "calls").read_text().splitlines()]


def pay(product, agent, amount, **options):
    until(lambda: not product.agent(agent)["error"], f"{agent} to load")
    given = {"task": str(amount)} if agent == "script" else {"messages": [{"role": "user", "content": str(amount)}]}
    return product.start(agent, given, **options)


def said(run):
    return json.dumps(run.wait("finished").output)
