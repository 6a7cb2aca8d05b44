"""What a fork needs besides its own checkpoint: those around it, and the work that had been done there.

A fork inside one of several parallel branches rewinds that branch. What ran beside the branch
cannot depend on it and is kept. What started after the branch ended may, and is dropped. So is
work that waited for a person after the fork point: a fork never takes over such an answer.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from forkpoint.store import langgraph_names
from forkpoint.store.calls import CallSummary
from forkpoint.store.checkpoints import EnclosingTask, StoredCheckpoint, TaskWrite
from forkpoint.store.langgraph_names import node_of
from forkpoint.store.protocols import Reader

_NOT_ITS_HANDLER = rf"(?!\|{langgraph_names.HANDLER_NAME})"


@dataclass
class RelatedCheckpoints:
    checkpoints: list[tuple[StoredCheckpoint, list[TaskWrite]]] = field(
        default_factory=list
    )  # each with the writes to keep
    journal: list[int] = field(default_factory=list)  # the calls to answer from the recording
    kept: list[str] = field(default_factory=list)  # nodes beside the fork point that keep their results
    settled: list[str] = field(default_factory=list)  # patterns for the namespaces of tasks that will not run again
    store_writes: list[int] = field(default_factory=list)  # what the kept work wrote to the Store
    inputs: dict[str, set[str]] = field(default_factory=dict)  # of the graphs that each task called, kept or not
    enclosing: list[str] = field(default_factory=list)  # nodes that run again from their top


def gather(reader: Reader, target: StoredCheckpoint) -> RelatedCheckpoints:
    return _Gatherer(reader, target).gather()


class _Gatherer:
    def __init__(self, reader: Reader, target: StoredCheckpoint) -> None:
        self._reader, self._target, self._links = reader, target, target.info.links
        self._heads = reader.subgraph_heads(target.thread, self._links[0].checkpoint if self._links else "")
        self._found = RelatedCheckpoints()
        self._finished: set[str] = set()
        self._kept_tasks: set[str] = set()
        self._asking: set[str] = set()  # the tasks that may have waited for an answer after the fork point
        self._number = target.info.number or 0
        self._is_asked_later = any(it.head >= self._number for it in reader.approvals(target.thread))

    def gather(self) -> RelatedCheckpoints:
        self._found.enclosing = [node_of(link.task) for link in self._links]
        for namespace, checkpoint in dict.fromkeys((link.namespace, link.checkpoint) for link in self._links):
            self._keep_enclosing(self._reader.checkpoint(self._target.thread, namespace, checkpoint))
        for head in self._heads:
            if not head.info.slot.after:  # its input may be that of the call before it
                self._found.inputs.setdefault(head.info.links[-1].task, set()).add(head.info.slot.input)
        taken = {self._target.namespace, *(link.namespace for link in self._links)}
        latest = {head.namespace: head for head in self._heads if head.namespace not in taken and self._is_kept(head)}
        for head in latest.values():
            self._keep_beside(head)
        if self._links:
            self._found.journal = self._journal()
            self._found.store_writes = self._store_writes()
        return self._found

    def _keep_beside(self, head: StoredCheckpoint) -> None:
        theirs, depth = head.info.links, self._shared(head.info.links)
        is_sibling = (
            depth < min(len(theirs), len(self._links)) and theirs[depth].place[:2] == self._links[depth].place[:2]
        )
        if head.id > self._target.id and theirs[depth if is_sibling else depth - 1].task_id in self._asking:
            if earlier := self._reader.checkpoint_before(head.thread, head.namespace, self._target.id):
                self._found.checkpoints.append((earlier, []))
            return
        self._found.checkpoints.append((head, _results(self._reader.writes(head.thread, head.namespace, head.id))))
        if ":" in head.namespace and not head.info.next:
            # A task's later calls are in its first call's namespace, plus a number.
            self._found.settled.append(re.escape(head.namespace) + r"\|(?![0-9]+\|)")

    def _keep_enclosing(self, around: StoredCheckpoint) -> None:
        links = [link for link in self._links if link.namespace == around.namespace]
        ours, early = {link.task_id for link in links}, set(links[-1].finished)
        writes = self._reader.writes(around.thread, around.namespace, around.id)
        if self._is_asked_later:
            self._asking |= {write.task_id for write in writes if write.channel == langgraph_names.INTERRUPT} - early
        self._asking |= _handlers_of(self._asking, writes)
        dropped = self._asking | _handlers_of(ours, writes)
        writes = [write for write in _results(writes) if write.task_id not in dropped]
        late = {write.task_id for write in writes if write.channel == langgraph_names.RETURN} - early
        self._finished |= {write.task_id for write in writes} - ours
        writes = [write for write in writes if write.task_id not in ours | late]
        siblings = {write.task_id: write.task_path for write in writes if write.task_id not in early}
        self._kept_tasks |= siblings.keys()
        # The namespace of an error handler that has yet to finish is within that of the task that failed.
        self._found.settled += [task + _NOT_ITS_HANDLER * _awaits_handler(task, writes) for task in siblings]
        self._found.kept += finished_nodes(around, [write for write in writes if write.task_id in siblings])
        if not links[-1].has_untracked:
            around = replace(around, info=replace(around.info, has_untracked=False, emptied=links[-1].emptied))
        writes += [_answers(link) for link in links if link.answers]
        self._found.checkpoints.append((around, writes))

    def _is_kept(self, head: StoredCheckpoint) -> bool:
        theirs, depth = head.info.links, self._shared(head.info.links)
        has_memory = ":" not in head.namespace
        if depth == len(self._links):
            if (depth == len(theirs) and depth) or (depth and theirs[depth].namespace != self._target.namespace):
                return head.info.born < self._end_of_branch(depth).id  # another call by the same task
        elif depth < len(theirs) and theirs[depth].place[:2] == self._links[depth].place[:2]:
            if theirs[depth].task.startswith(f"{self._links[depth].task}|") and _is_node(theirs, depth):
                return False  # the error handler of our task
            if theirs[depth].task_id in self._finished:  # a task beside ours
                return has_memory and theirs[depth].task_id in self._kept_tasks
            return head.info.born < self._end_of_branch(depth + 1).id or _is_node(theirs, depth)
        elif depth and (depth == len(theirs) or theirs[depth].namespace != self._links[depth].namespace):
            return head.info.born < self._end_of_branch(depth).id
        return has_memory and head.id < self._target.id

    def _shared(self, links: list[EnclosingTask]) -> int:
        """How many tasks enclose both a checkpoint and the fork point."""
        pairs = zip(links, self._links, strict=False)
        return next((at for at, (a, b) in enumerate(pairs) if a.place != b.place), min(len(links), len(self._links)))

    def _end_of_branch(self, depth: int) -> StoredCheckpoint:
        """The last checkpoint of the graph, called by the task at this depth, that holds the fork point."""
        inner = [link.namespace for link in self._links[depth:] if link.namespace != self._links[depth - 1].namespace]
        namespace = inner[0] if inner else self._target.namespace
        calls = [head for head in self._heads if head.namespace == namespace and head.info.born <= self._target.id]
        return calls[-1] if calls else self._target

    def _journal(self) -> list[int]:
        """Calls that the steps around the fork point had made, except those that it is inside."""
        steps = {checkpoint.id for checkpoint, _ in self._found.checkpoints}
        calls = self._reader.calls_in_steps(self._reader.run(self._target.thread), list(steps))
        return [call.id for call, has_asked in calls if self._came_before(call, has_asked)]

    def _store_writes(self) -> list[int]:
        writes = self._reader.store_writes(self._target.thread)
        return [write.id for write in writes if any(re.search(it, write.task) for it in self._found.settled)]

    def _came_before(self, call: CallSummary, has_asked: bool) -> bool:
        depths = [at + 1 for at, link in enumerate(self._links) if f"{call.task}|".startswith(f"{link.task}|")]
        if not depths or call.run != self._target.thread:
            # Beside the fork point a failure may be what ended the run, so that call is made again. A call that got
            # its answer after the fork point must ask again.
            is_later = call.run == self._target.thread and call.head >= self._number
            return bool(depths or (call.status == "finished" and not (has_asked and is_later)))
        branch = self._end_of_branch(depths[-1])
        if call.task == self._links[depths[-1] - 1].task and str(call.key) in branch.info.slot.calls:
            return False
        return branch.info.number is None or call.head < branch.info.number


def _is_node(links: list[EnclosingTask], depth: int) -> bool:
    """Whether a task is a node, and not a `@task` that a node called."""
    return depth == 0 or links[depth - 1].namespace != links[depth].namespace


def _results(writes: list[TaskWrite]) -> list[TaskWrite]:
    """The writes of the tasks that finished, or whose error went to a handler. A fork asks open questions again."""
    handled = {write.task_id for write in writes if write.channel == langgraph_names.HANDLED}
    failed = {write.task_id for write in writes if write.channel == langgraph_names.ERROR} - handled
    results = [write for write in writes if write.channel not in (langgraph_names.INTERRUPT, langgraph_names.RESUME)]
    return [write for write in results if write.task_id not in {*failed, langgraph_names.NO_TASK}]


def _handlers_of(tasks: set[str], writes: list[TaskWrite]) -> set[str]:
    failed = {write.task_path for write in writes if write.task_id in tasks}
    return {it.task_id for it in writes if any(langgraph_names.is_handler_of(it.task_path, path) for path in failed)}


def _awaits_handler(task: str, writes: list[TaskWrite]) -> bool:
    is_handled = any(write.task_id == task and write.channel == langgraph_names.HANDLED for write in writes)
    return is_handled and not _handlers_of({task}, writes)


def finished_nodes(around: StoredCheckpoint, writes: list[TaskWrite]) -> list[str]:
    """The node of each task that has these writes. An error handler counts as a part of its node."""
    paths = {write.task_id: write.task_path for write in writes if write.channel != langgraph_names.RESUME}
    return [_node_name(path, around) for path in paths.values() if f", {langgraph_names.HANDLER}, " not in path]


def _answers(link: EnclosingTask) -> TaskWrite:
    return TaskWrite(link.task_id, "", langgraph_names.RESUME_INDEX, langgraph_names.RESUME, str(link.answers))


def _node_name(task_path: str, around: StoredCheckpoint) -> str:
    kind, _, rest = task_path.partition(", ")
    index = rest.partition(",")[0]
    is_send = kind.endswith("push") and index.isdigit() and int(index) < len(around.info.next)
    return around.info.next[int(index)] if is_send else rest
