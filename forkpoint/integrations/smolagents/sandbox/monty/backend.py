"""Monty as a sandbox. Showing its variables needs no Monty, so the rest is imported late."""

from __future__ import annotations

import sys
from typing import Any

from smolagents.local_python_executor import CodeOutput

from forkpoint.integrations.smolagents.sandbox.monty import allowed_values, saved_sandbox
from forkpoint.integrations.smolagents.sandbox.protocol import Block, Edit, Variables


class MontySandbox:
    def prepare(self, variables: Variables) -> None:
        saved_sandbox.of(variables)

    def admit(self, variables: Variables, waiting: dict[str, Any]) -> None:
        saved_sandbox.admit(variables, {name: it for name, it in waiting.items() if saved_sandbox.is_name(name)})

    def run(self, variables: Variables, block: Block, printed: list[str]) -> CodeOutput:
        from forkpoint.integrations.smolagents.sandbox.monty.code_block import CodeBlock

        return CodeBlock(block.code, variables, block.tools, printed).run(block.seconds)

    def shown(self, variables: Variables) -> dict[str, Any]:
        return dict(saved_sandbox.mirror(variables).root)

    def edit(self, variables: Variables, edit: Edit) -> None:
        mirror = saved_sandbox.mirror(variables)
        mirror.remember()
        before = dict(mirror.root)
        edit.state["variables"] = dict(before)
        edit.apply(edit.operations)
        if not isinstance(after := edit.state.get("variables"), dict):
            return
        mirror.root.clear()
        mirror.root.update(after)
        saved_sandbox.edit(variables, mirror, before)
        for name in edit.arguments.keys() & after.keys():
            if after[name] is not before.get(name) and not allowed_values.obstacle(after[name]):
                edit.arguments[name] = after[name]

    def importable(self, allowed: list[str]) -> list[str]:
        from forkpoint.integrations.smolagents.sandbox.monty import worker

        names = sys.stdlib_module_names if "*" in allowed else {name.removesuffix(".*") for name in allowed}
        return worker.importable(tuple(sorted(it for it in names if not it.startswith("_"))))
