"""Evaluates a checkpoint's conditional edges again, on an edited state."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import Any

from langgraph.constants import END
from langgraph.types import Send

from forkpoint.edits.value_builder import copied
from forkpoint.errors import InvalidError
from forkpoint.forking.fork_request import EditedCheckpoint, unchanged_send_note
from forkpoint.integrations.langgraph import internals, untracked_channels
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.integrations.langgraph.internals import checkpoints, compatibility
from forkpoint.integrations.loaded_agent import LoadedAgent
from forkpoint.recording import tracebacks
from forkpoint.store import langgraph_names
from forkpoint.store.checkpoints import StoredCheckpoint, next_version
from forkpoint.values.codec import ValueCodec


@dataclass(frozen=True)
class Route:
    destinations: list[Any]
    shown: Any  # the same as JSON, to compare two routes
    error: str = ""


class Router:
    def __init__(self, codec: ValueCodec, loaded: LoadedAgent, graph: Any, stored: StoredCheckpoint) -> None:
        self._codec, self._opened, self._graph, self._stored = codec, loaded, graph, stored
        branches = getattr(getattr(graph, "builder", None), "branches", {})
        ran = stored.info.succeeded
        self.branches = [(name, branch) for name in ran for branch in branches.get(name, {}).values()]

    def route(self, state: dict[str, Any]) -> Route:
        """Calls the user's routing functions. One that calls a model or a tool is stopped."""
        try:
            with GraphSession.refusing_calls():
                found = [place for name, branch in self.branches for place in self._ask(name, branch, state)]
        except Exception as error:
            return Route([], None, tracebacks.summary_of(error))
        found = [place for place in found if place != END]
        return Route(found, self._codec.look(found))

    def _ask(self, name: str, branch: Any, state: dict[str, Any]) -> list[Any]:
        builder, loaded = self._graph.builder, self._opened
        schema = branch.input_schema or (
            builder.nodes[name].input_schema if name in builder.nodes else builder.state_schema
        )
        step = self._stored.metadata["step"]
        limit = loaded.config.get("recursion_limit") or (self._graph.config or {}).get("recursion_limit")
        hidden = {key: self._codec.decode(cell) for key, cell in untracked_channels.among(self._stored.cells).items()}
        seen = {
            **checkpoints.managed_values(self._graph, step, self._stored.info.budget_from, limit),
            **hidden,
            **state,
        }
        seen = {key: copied(seen[key]) for key in builder.schemas[schema] if key in seen}
        mapper = self._graph.schema_to_mapper.get(schema)
        value = (
            seen.get("__root__") if list(builder.schemas[schema]) == ["__root__"] else mapper(seen) if mapper else seen
        )
        context = internals.coerce_context(
            getattr(loaded.subject, "context_schema", None),
            compatibility.context_or_defaults(loaded.subject, loaded.context),
        )
        config = {
            **loaded.config,
            "configurable": {**loaded.config["configurable"], internals.RUNTIME: compatibility.runtime_with(context)},
        }
        if getattr(branch.path, "func", True) is None:
            result = loaded.runner.run(branch.path.ainvoke(value, config))
        else:
            result = branch.path.invoke(value, config)
        results = result if isinstance(result, (list, tuple)) else [result]
        return [item if isinstance(item, Send) or not branch.ends else branch.ends[item] for item in results]

    def applied(self, edited: EditedCheckpoint, old: Route, new: Route) -> EditedCheckpoint:
        """The checkpoint with the edges' new choice in place of their old one."""
        graph, codec = self._graph, self._codec
        fixed = {end for start, end in graph.builder.edges if start in self._stored.info.succeeded}
        possible = {end for _, branch in self.branches for end in (branch.ends or {}).values()}
        undone = ({getattr(place, "node", place) for place in old.destinations} | possible) - fixed
        values = {name: codec.decode(cell) for name, cell in edited.cells.items()}
        triggered = [name for name in values if name.startswith(langgraph_names.TRIGGER)]
        waiting = [name for name in triggered if name.removeprefix(langgraph_names.TRIGGER) not in undone]
        writes: list[tuple[str, Any]] = [(name, None) for name in waiting]
        writes += [
            (langgraph_names.SENDS, send) for send in values.get(langgraph_names.SENDS, []) if send.node not in undone
        ]
        for place in new.destinations:
            writes.append(
                (langgraph_names.SENDS, place) if isinstance(place, Send) else (langgraph_names.TRIGGER + place, None)
            )
        checkpoint = copy.deepcopy({**self._stored.checkpoint, **edited.bookkeeping})
        checkpoint["channel_values"] = {name: value for name, value in values.items() if name not in triggered}
        plumbing, following = checkpoints.retrigger(graph, checkpoint, writes, next_version)
        cells = {name: cell for name, cell in edited.cells.items() if not name.startswith(langgraph_names.PLUMBING)}
        cells.update({name: codec.encoder().exact(value) for name, value in plumbing.items()})
        bookkeeping = {key: checkpoint[key] for key in ("channel_versions", "versions_seen", "updated_channels")}
        notes = [note for note in edited.notes if not note.endswith(unchanged_send_note(""))]
        sends = bool(plumbing.get(langgraph_names.SENDS))
        return replace(edited, cells=cells, next=following, bookkeeping=bookkeeping, has_sends=sends, notes=notes)

    def commanded(self, following: list[str]) -> list[str]:
        """Notes on the nodes that run next because a node said so, and not because of an edge."""
        builder, ran = getattr(self._graph, "builder", None), self._stored.info.ran
        if builder is None or not ran or self.branches:
            return []
        by_edge = {end for start, end in builder.edges if start in self._stored.info.succeeded} | {
            end for _, end in builder.waiting_edges
        }
        chosen = [name for name in dict.fromkeys(following) if name not in by_edge and not builder.nodes[name].defer]
        advice = "The edit does not change that. To let it choose again, fork from the checkpoint before."
        return (
            [f"{' or '.join(self._stored.info.succeeded)} chose {', '.join(chosen)} with a Command. {advice}"]
            if chosen
            else []
        )

    def sends_of(self, edited: EditedCheckpoint) -> Any:
        return self._codec.read(edited.cells[langgraph_names.SENDS]).json() if edited.has_sends else []


def decide(
    router: Router | None, edited: EditedCheckpoint, old: Route | None, state: dict[str, Any], reroute: bool
) -> EditedCheckpoint:
    """Routes again if asked to. Otherwise says what would run, if the edit makes a difference to that."""
    if router is None or old is None or not router.branches:
        if reroute:
            raise InvalidError(
                "No conditional edge that Forkpoint can reach led here, so there is nothing to route again."
            )
        return replace(edited, notes=edited.notes + router.commanded(edited.next)) if router else edited
    new = router.route(state)
    if new.error:
        if reroute:
            raise InvalidError(f"Routing again failed. {new.error}")
        note = f"Whether the edit would change where the graph goes is not known. {new.error}"
        return replace(edited, notes=[*edited.notes, note])
    routed = router.applied(edited, old, new)
    differs = sorted(routed.next) != sorted(edited.next) or router.sends_of(routed) != router.sends_of(edited)
    offer = routed.next if reroute or (differs and new.shown != old.shown) else None
    return replace(routed if reroute else edited, rerouted=offer)
