"""Imports a thread as a family of runs, in one transaction.

`Run.imported` holds `{format, source, thread}`, and in the family's first run also `lacks`, which are sentences
for the user, and `made`, which is described in `past_tool_calls`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from langgraph.constants import START

from forkpoint.errors import InvalidError
from forkpoint.hosting import orders
from forkpoint.hosting.loading import agent_description
from forkpoint.hosting.thread_import import endings, states
from forkpoint.hosting.thread_import.branches import branches_of
from forkpoint.hosting.thread_import.checkpoints import CheckpointConverter
from forkpoint.hosting.thread_import.graph_lookup import GraphLookup
from forkpoint.hosting.thread_import.instance_builder import InstanceBuilder
from forkpoint.hosting.thread_import.past_tool_calls import PastToolCalls
from forkpoint.hosting.thread_import.run_drafts import DraftRecords, RunDraft
from forkpoint.hosting.thread_import.safe_deserializer import SafeDeserializer
from forkpoint.hosting.thread_import.thread import Thread
from forkpoint.integrations.langgraph import step_summaries
from forkpoint.integrations.loaded_agent import LoadedAgent
from forkpoint.store.new_runs import ImportedRun
from forkpoint.store.protocols import RunCreator
from forkpoint.store.runs import LogEntry, RunEnding
from forkpoint.text import one_line, plural, storable
from forkpoint.values.codec import ValueCodec

FORMAT = 1
_STOPPED = "The imported thread stops here: at a breakpoint, or because it was cut short or is still going."


class Importer:
    def __init__(self, codec: ValueCodec, loaded: LoadedAgent, order: orders.Import) -> None:
        if loaded.kind != "langgraph":
            raise InvalidError("That is a smolagents agent. Only a LangGraph graph has threads to import.")
        self._codec, self._opened, self._order = codec, loaded, order
        self._graphs = GraphLookup(loaded.subject)
        self._thread = Thread(order.rows, SafeDeserializer(InstanceBuilder(self._graphs.schemas())))

    def run(self, creator: RunCreator) -> tuple[list[str], bool]:
        """The ids of the runs, the newest last, and whether they are new. An unchanged thread is not imported twice."""
        drafts = self._drafts()
        by_age = sorted(drafts, key=lambda draft: max(entry.saved.id for entry in draft.entries))
        keys = {draft.id: f"{self._order.key} {at}" for at, draft in enumerate(by_age)}
        runs = [self._records(draft, drafts, keys[draft.id]) for draft in drafts]
        stored = creator.add_import(self._order.key, runs, self._order.columns)
        ids = [stored[key] for key in keys.values()]
        return ids, ids == list(keys)

    def _drafts(self) -> list[RunDraft]:
        entries, drafts = CheckpointConverter(self._codec, self._thread, self._graphs), dict[Any, RunDraft]()
        for line in branches_of(self._thread):
            parent = drafts.get(line.parent)
            point = parent.entry_of(line.branches_at) if parent else None
            before = point.before if point and point.saved is line.tops[0] else point
            drafts[line] = RunDraft(entries.of(line, before), parent, point)
        return list(drafts.values())

    def _records(self, draft: RunDraft, family: list[RunDraft], key: str) -> ImportedRun:
        root, ending = family[0], endings.of(self._thread, draft.entries)
        about = {"format": FORMAT, "source": self._order.source, "thread": self._order.thread}
        if draft is root:
            about.update(lacks=[storable(it) for it in self._lacks(family)], made=self._made())
        records, logs, edit = DraftRecords(self._codec, self._thread, draft), [], ""
        if failed := ending.failed_in:
            text = storable(f"{ending.error}\nThe imported thread has no traceback.")
            logs.append(LogEntry(failed.saved.id, ", ".join(failed.info.next), "traceback", text))
        if draft.point:
            edit = "update_state" if draft.entries[0].info.state != draft.point.info.state else "time travel"
        error, note = ending.error and storable(ending.error)[:4000], _STOPPED if ending.status == "paused" else ""
        return ImportedRun(
            id=draft.id,
            family=root.id,
            key=key,
            about=about,
            title=storable(root.entries[0].gist),
            input=self._input(root),
            graphs=agent_description.graphs_of(self._opened),
            head=draft.head,
            ending=self._finish(draft)
            if ending.status == "finished"
            else RunEnding(ending.status, error=error, note=note),
            parent=draft.parent.id if draft.parent else None,
            forked_at=draft.forked_at,
            inherits=draft.inherits(),
            edit=edit,
            checkpoints=records.checkpoints(),
            rows=records.rows(),
            approvals=[it for question in ending.questions for it in records.approvals(question)],
            logs=logs,
        )

    def _input(self, root: RunDraft) -> Any:
        return self._codec.look(self._thread.checkpoint(root.entries[0].saved)["channel_values"].get(START))

    def _finish(self, draft: RunDraft) -> RunEnding:
        graph = self._opened.subject
        last = next(entry for entry in reversed(draft.entries) if not entry.place.links)
        values, wanted = states.of(self._thread, last.saved, graph, []).values, graph.output_channels
        output = values.get(wanted) if isinstance(wanted, str) else {it: values[it] for it in wanted if it in values}
        outcome = storable(one_line(step_summaries.of_output(output), 200))
        return RunEnding("finished", self._codec.encoder().view(output), outcome)

    def _made(self) -> list[str]:
        effects, blobs = PastToolCalls(self._codec), set()
        for saved in self._thread.saved.values():
            blobs |= {write.blob for write in saved.writes}
            if saved.source != "loop" or not (saved.parent and saved.parent.writes):  # else the writes have it all
                effects.notice(self._thread.checkpoint(saved)["channel_values"])
        for blob in blobs:
            effects.notice(self._thread.value(blob))
        return effects.keys()

    def _lacks(self, family: list[RunDraft]) -> Iterator[str]:
        entries = [entry for draft in family for entry in draft.entries]
        if lost := sorted({name for entry in entries for _, name in entry.info.lost}):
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
                    f"Checkpoint {entry.before.info.number} was stored with {', '.join(sorted(entry.never_ran))} to run"
                    ' next, which did not. A fork from there runs it. A saver can store that without durability="sync".'
                )
        if names := [it for it in self._thread.settings() if it not in self._opened.config["configurable"]]:
            yield f"Its config or metadata had {', '.join(names)}. The values were not copied, as they may be keys."
