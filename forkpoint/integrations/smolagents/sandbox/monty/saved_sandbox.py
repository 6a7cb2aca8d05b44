"""What is kept of Monty between two blocks of code, as one entry among an interpreter's variables.

The entry is a dict of `format`; `dump`, Monty's own bytes, and their `size`; `graph`, the variables in it,
opened to `depth`; `sources`, of its functions and classes; and `given`, what the host has sent.

Monty is imported late, since other runs do without it.
"""

from __future__ import annotations

import copy
import keyword
from typing import Any

from forkpoint.errors import EditError, RestoreError
from forkpoint.integrations.smolagents import internals
from forkpoint.integrations.smolagents.sandbox import protocol
from forkpoint.integrations.smolagents.sandbox.monty import allowed_values, object_graphs, prelude

FORMAT = 1
_BLANK: dict[str, Any] = {
    "format": FORMAT,
    "dump": None,
    "graph": [["dict", "dict", None, []]],
    "sources": {},
    "given": {},
}


def of(variables: dict[str, Any]) -> dict[str, Any]:
    box: dict[str, Any] = variables.get(internals.SANDBOX, _BLANK)
    if box["format"] != FORMAT:
        raise RestoreError(protocol.IS_NEWER)
    if box["dump"] and len(box["dump"]) != box["size"]:  # a stored key is filled in from today's environment
        raise RestoreError(protocol.KEY_HAS_CHANGED)
    return box


def mirror(variables: dict[str, Any]) -> object_graphs.EditableCopy:
    box = of(variables)
    made = object_graphs.EditableCopy(box["graph"])
    for name, source in box["sources"].items():
        shown = made.root.get(name)
        is_defined = type(shown).__name__ in ("function", "type") and isinstance(shown, object_graphs.StandIn)
        if is_defined and vars(shown).get("repr") in (f"<function {name}>", f"<class '{name}'>"):
            shown.__dict__ = {"source": source}
    return made


def is_name(name: Any) -> bool:
    return (
        type(name) is str and name.isidentifier() and not (keyword.iskeyword(name) or name.startswith(prelude.PREFIX))
    )


def keep(variables: dict[str, Any], dump: bytes, **others: Any) -> None:
    depth, graph = _look(dump)
    variables[internals.SANDBOX] = {
        **of(variables),
        "dump": dump,
        "size": len(dump),
        "graph": graph,
        "depth": depth,
        **others,
    }


def admit(variables: dict[str, Any], waiting: dict[str, Any]) -> None:
    from forkpoint.integrations.smolagents.sandbox.monty import worker

    box = of(variables)
    given, entering, lines = dict(box["given"]), {}, []
    for name, value in waiting.items():
        if unfit := allowed_values.obstacle(value):
            lines.append(f"{name} = _fp_Lost({unfit!a})")
            continue
        # Each turn sends the agent's arguments again. What the code did to them in place stays, as it does outside.
        if not (name in given and given[name][0] is value and given[name][1] == value):
            entering[name], given[name] = value, (value, copy.deepcopy(value))
        lines.append(f"{name} = _fp_given[{name!a}]")
    with worker.session(box["dump"]) as session:
        session.feed_run(
            "\n".join(["_fp_given.update(_fp_new)", "_fp_new = None", *lines]), inputs={"_fp_new": entering}
        )
        dump = session.dump()
    keep(variables, dump, given=given)


def edit(variables: dict[str, Any], edited: object_graphs.EditableCopy, before: dict[str, Any]) -> None:
    """Makes the changes that were made to a mirror. Objects change in place, so their aliases see it."""
    from forkpoint.integrations.smolagents.sandbox.monty import worker

    for name in before.keys() - edited.root.keys():
        raise EditError(f"/variables/{name}", "the sandbox cannot remove a variable. Set it to null.")
    bound = [name for name, value in edited.root.items() if name not in before or before[name] is not value]
    for name in bound:
        if not is_name(name):
            raise EditError("/variables", f"{name!r} cannot be the name of a variable in the sandbox.")
    try:
        changes = edited.changes()
    except object_graphs.UnfitError as error:
        raise EditError("/variables", str(error)) from error
    if not changes:
        return
    box = of(variables)
    lines = [
        f"_fp_objects = _fp_variables(_fp_locals(), {box['depth']})[1]",
        "_fp_change(_fp_objects, _fp_changes)",
        *(f"{name} = _fp_objects[0][{name!a}]" for name in bound),
        "_fp_objects = _fp_changes = None",
    ]
    with worker.session(box["dump"]) as session:
        session.feed_run(
            "\n".join(lines), inputs={"_fp_changes": changes}, external_lookup={"_fp_fields": worker.fields}
        )
        dump = session.dump()
    keep(variables, dump, sources={name: text for name, text in box["sources"].items() if name not in bound})


def _look(dump: bytes) -> tuple[int, object_graphs.Graph]:
    """In a copy, which looking cannot change. If that fails it leaves instances unopened, and then everything."""
    import pydantic_monty as monty

    from forkpoint.integrations.smolagents.sandbox.monty import worker

    def look(depth: int) -> tuple[int, object_graphs.Graph]:
        with worker.session(dump) as session:
            graph = session.feed_run(
                f"_fp_variables(_fp_locals(), {depth})[0]",
                external_lookup={"_fp_fields": worker.fields},
                print_callback=lambda stream, text: None,
            )
        if not all(type(name) is str for name in object_graphs.EditableCopy(graph).root):
            raise object_graphs.UnfitError("the code has changed names that belong to the sandbox.")
        return depth, graph

    for depth in (2, 1):
        try:
            return look(depth)
        except (monty.MontyError, RecursionError):
            continue
    return look(0)
