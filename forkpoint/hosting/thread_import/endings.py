"""How an imported line ends: with an output, an error, questions, or in the middle."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from langgraph.types import Interrupt

from forkpoint.hosting.thread_import.checkpoints import ImportedCheckpoint
from forkpoint.hosting.thread_import.thread import Thread
from forkpoint.store import langgraph_names


@dataclass(frozen=True)
class Question:
    entry: ImportedCheckpoint
    task: str  # its id
    position: int  # among the task's questions
    interrupt: Interrupt


@dataclass(frozen=True)
class Ending:
    status: str
    error: str | None = None
    failed_in: ImportedCheckpoint | None = None
    questions: list[Question] = field(default_factory=list)


def of(thread: Thread, entries: list[ImportedCheckpoint]) -> Ending:
    top = next(entry for entry in reversed(entries) if not entry.place.links)
    if not top.info.next:
        return Ending("finished")
    heads = list({entry.saved.namespace: entry for entry in entries[entries.index(top) :]}.values())
    steps = {(entry.saved.namespace, entry.saved.id): entry.saved.finished for entry in heads}
    still_open = [
        entry
        for entry in sorted(heads, key=lambda entry: -len(entry.place.links))
        if all(it.task_id not in steps.get((it.namespace, it.checkpoint), [it.task_id]) for it in entry.place.links)
    ]
    errors = [(text, entry) for entry in still_open for text in _errors(thread, entry)]
    if errors:  # a failure cancels the tasks beside it
        return Ending("failed", *min(errors, key=lambda error: error[0].startswith("CancelledError")))
    questions: dict[Any, Question] = {}
    for entry in still_open:  # innermost first: each graph around a question stores it again
        for question in _questions(thread, entry):
            questions.setdefault(question.interrupt.id or (question.task, question.position), question)
    return Ending("waiting", questions=list(questions.values())) if questions else Ending("paused")


def _errors(thread: Thread, entry: ImportedCheckpoint) -> Iterator[str]:
    saved = entry.saved
    for write in saved.writes:
        is_handled = saved.written(write.task_id, langgraph_names.HANDLED)
        if write.channel == langgraph_names.ERROR and write.task_id not in saved.finished and not is_handled:
            asked, answered = (
                saved.written(write.task_id, it) for it in (langgraph_names.INTERRUPT, langgraph_names.RESUME)
            )
            if answered or not asked:  # else it was tried again, and got as far as a question
                yield str(thread.value(write.blob))


def _questions(thread: Thread, entry: ImportedCheckpoint) -> Iterator[Question]:
    saved, names = entry.saved, dict(entry.tasks)
    writes = [it for it in saved.writes if it.channel == langgraph_names.INTERRUPT and it.task_id not in saved.finished]
    for write in sorted(writes, key=lambda it: it.task_id in names):  # a `@task` before the node around it
        answers, stored = saved.written(write.task_id, langgraph_names.RESUME), thread.value(write.blob)
        given = thread.value(answers.blob) if answers else []
        position = len(given) if isinstance(given, list) else 1
        for interrupt in stored if isinstance(stored, list) else [stored]:
            if isinstance(interrupt, Interrupt):
                yield Question(entry, write.task_id, position, interrupt)
