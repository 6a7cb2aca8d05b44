"""Confined CPython as a sandbox."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from smolagents.local_python_executor import CodeOutput

from forkpoint.errors import InvalidError
from forkpoint.integrations.os_sandbox import channel, data
from forkpoint.integrations.os_sandbox.limits import StoppedError
from forkpoint.integrations.smolagents.sandbox.cpython import saved_variables
from forkpoint.integrations.smolagents.sandbox.cpython.code_block import CodeBlock
from forkpoint.integrations.smolagents.sandbox.cpython.edits import SandboxEditor
from forkpoint.integrations.smolagents.sandbox.protocol import Block, Edit, Variables


class OsSandbox:
    def prepare(self, variables: Variables) -> None:
        with saved_variables.opened(variables):
            pass

    def admit(self, variables: Variables, waiting: dict[str, Any]) -> None:
        given, buffers = dict(saved_variables.of(variables)["given"]), list[channel.Buffer]()
        new, again, lost = {}, [], {}
        for name, value in waiting.items():
            try:
                digest = _digest(value)
            except data.UnfitError as unfit:
                lost[name] = str(unfit)
                continue
            # Each turn sends the agent's arguments again. What the code did to them in place stays, as it does outside.
            if name in given and given[name][0] is value and given[name][1] == digest:
                again.append(name)
            else:
                new[name], given[name] = data.pack(value, buffers), (value, digest)
        try:
            with saved_variables.opened(variables) as process:
                saved_variables.seed(variables, process)
                saved_variables.do(process, ["admit", new, again, lost], buffers)
                saved_variables.save(variables, process, given=given)
        except StoppedError as error:
            raise InvalidError(f"The sandbox could not take {', '.join(waiting)}, because {error}.") from None

    def run(self, variables: Variables, block: Block, printed: list[str]) -> CodeOutput:
        return CodeBlock(block, variables, printed).run()

    def shown(self, variables: Variables) -> dict[str, Any]:
        return dict(saved_variables.of(variables)["shown"])

    def edit(self, variables: Variables, edit: Edit) -> None:
        SandboxEditor(variables, edit).apply()

    def importable(self, allowed: list[str]) -> list[str]:
        return allowed


def _digest(value: Any) -> str:
    buffers: list[channel.Buffer] = []
    found = hashlib.sha256(json.dumps(data.pack(value, buffers)).encode())
    for buffer in buffers:
        found.update(buffer)
    return found.hexdigest()
