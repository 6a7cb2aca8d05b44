"""Imports a thread as a family of runs, in one transaction.

`Run.imported` holds `{format, source, thread}`, and in the family's first run also `lacks`, which are sentences
for the user, and `made`, which is described in `effects`.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from langgraph.constants import START

from forkpoint.errors import InvalidError
from forkpoint.hosting.loading import agent_description
from forkpoint.hosting.loading.agent_setup import LoadedAgent
from forkpoint.hosting.thread_import import endings, states
from forkpoint.hosting.thread_import.branches import branches_of
from forkpoint.hosting.thread_import.checkpoints import CheckpointConverter
from forkpoint.hosting.thread_import.classes import LoadedClasses
from forkpoint.hosting.thread_import.graph_lookup import GraphLookup
from forkpoint.hosting.thread_import.past_tool_calls import PastToolCalls
from forkpoint.hosting.thread_import.run_drafts import DraftWriter, RunDraft
from forkpoint.hosting.thread_import.thread import Thread
from forkpoint.hosting.thread_import.unpacker import Unpacker
from forkpoint.integrations.langgraph import step_summaries
from forkpoint.store.postgres import notices
from forkpoint.store.postgres.connection import Database
from forkpoint.text import one_line, plural, storable

FORMAT = 1
_STOPPED = "The imported thread stops here: at a breakpoint, or because it was cut short or is still going."


class Importer:
    def __init__(self, database: Database, opened: LoadedAgent, order: dict[str, Any]) -> None:
        if opened.kind != "langgraph":
            raise InvalidError("That is a smolagents agent. Only a LangGraph graph has threads to import.")
        self._database, self._opened, self._order = database, opened, order
        self._graphs = GraphLookup(opened.subject)
        self._thread = Thread(order["rows"], Unpacker(LoadedClasses(self._graphs.schemas())))

    def run(self) -> dict[str, Any]:
        """The ids of the runs, the newest last. A thread that has not changed is not imported twice."""
        database, drafts = self._database, self._drafts()
        by_age = sorted(drafts, key=lambda draft: max(entry.saved.id for entry in draft.entries))
        keys = {draft.id: f"{self._order['key']} {at}" for at, draft in enumerate(by_age)}
        with database.transaction():
            database.rows("select pg_advisory_xact_lock(hashtextextended(%s, 0))", self._order["key"])
            earlier = database.rows("select key, id::text from runs_run where key = any(%s)", [*keys.values()])
            if len(earlier) == len(keys):
                ids = {row["key"]: row["id"] for row in earlier}
                return {"runs": [ids[key] for key in keys.values()], "is_new": False}
            database.rows("update runs_run set key = null where key = any(%s)", [*keys.values()])
            for draft in drafts:
                self._store(draft, drafts, keys[draft.id])
        return {"runs": list(keys), "is_new": True}

    def _drafts(self) -> list[RunDraft]:
        entries, drafts = CheckpointConverter(self._database, self._thread, self._graphs), dict[Any, RunDraft]()
        for line in branches_of(self._thread):
            parent = drafts.get(line.parent)
            point = parent.entry_of(line.branches_at) if parent else None
            before = point.before if point and point.saved is line.tops[0] else point
            drafts[line] = RunDraft(entries.of(line, before), parent, point)
        return list(drafts.values())

    def _store(self, draft: RunDraft, family: list[RunDraft], key: str) -> None:
        root, ending = family[0], endings.of(self._thread, draft.entries)
        imported = {"format": FORMAT, **self._order["about"]}
        if draft is root:
            imported.update(lacks=[storable(it) for it in self._lacks(family)], made=self._made())
        columns = {
            "id": draft.id,
            "family": root.id,
            "key": key,
            "imported": json.dumps(imported),
            "title": storable(root.entries[0].gist),
            "input": json.dumps(self._input(root)),
            "graphs": json.dumps(agent_description.graphs_of(self._opened)),
            "head": draft.head,
            "status": ending.status,
            "error": ending.error and storable(ending.error)[:4000],
            "note": _STOPPED if ending.status == "paused" else "",
            "created_at": self._database.rows("select clock_timestamp() as now")[0]["now"],
            **(self._output(draft) if ending.status == "finished" else {}),
            **_as_a_fork(draft),
        }
        self._database.insert("runs_run", **{**self._order["columns"], **columns})
        DraftWriter(self._database, self._thread, draft).write(ending)
        self._database.rows("select pg_notify(%s, %s)", notices.PAGES, notices.status_groups(draft.id, root.id))

    def _input(self, root: RunDraft) -> Any:
        return self._database.look(self._thread.checkpoint(root.entries[0].saved)["channel_values"].get(START))

    def _output(self, draft: RunDraft) -> dict[str, str]:
        graph = self._opened.subject
        last = next(entry for entry in reversed(draft.entries) if not entry.place.links)
        values, wanted = states.of(self._thread, last.saved, graph, []).values, graph.output_channels
        output = values.get(wanted) if isinstance(wanted, str) else {it: values[it] for it in wanted if it in values}
        outcome = storable(one_line(step_summaries.of_output(output), 200))
        return {"output": self._database.encoder().view(output), "outcome": outcome}

    def _made(self) -> list[str]:
        effects, blobs = PastToolCalls(self._database), set()
        for saved in self._thread.saved.values():
            blobs |= {write.blob for write in saved.writes}
            if saved.source != "loop" or not (saved.parent and saved.parent.writes):  # else the writes have it all
                effects.notice(self._thread.checkpoint(saved)["channel_values"])
        for blob in blobs:
            effects.notice(self._thread.value(blob))
        return effects.keys()

    def _lacks(self, family: list[RunDraft]) -> Iterator[str]:
        entries = [entry for draft in family for entry in draft.entries]
        if lost := sorted({name for entry in entries for _, name in entry.mark.lost}):
            yield f"Not restored, so a fork cannot use them: values of {', '.join(lost)}."
        if left := len(self._thread.saved) - len({entry.saved for entry in entries}):
            yield f"Left out: {plural(left, 'checkpoint')} of subgraphs that no branch of the top graph went through."
        if any(entry.is_old and entry.saved.finished for draft in family for entry in draft.entries[-1:]):
            yield "An older LangGraph wrote it, so the nodes that had finished in its last step will run again."
        if any(entry.is_old and len(entry.tasks) > 1 for entry in entries):
            yield (
                "An older LangGraph named its tasks otherwise. Where several ran side by side, a question may be asked"
                " again, a subgraph may start again, and a fork inside that subgraph may fail."
            )
        for entry in entries:
            if entry.before and entry.never_ran:
                yield (
                    f"Checkpoint {entry.before.mark.number} was stored with {', '.join(sorted(entry.never_ran))} to run"
                    ' next, which did not. A fork from there runs it. A saver can store that without durability="sync".'
                )
        if names := [it for it in self._thread.settings() if it not in self._opened.config["configurable"]]:
            yield f"Its config or metadata had {', '.join(names)}. The values were not copied, as they may be keys."


def _as_a_fork(draft: RunDraft) -> dict[str, Any]:
    if draft.parent is None or draft.point is None:
        return {}
    is_edited = draft.entries[0].mark.state != draft.point.mark.state
    return {
        "parent_id": draft.parent.id,
        "forked_at": draft.forked_at,
        "inherits": json.dumps(draft.inherits()),
        "store_view": "[]",
        "edit": "update_state" if is_edited else "time travel",
    }
