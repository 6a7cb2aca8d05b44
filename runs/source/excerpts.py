"""The parts of a run's source that ran in one step: its nodes, their routers, its tools, and the lines that failed."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from forkpoint.store import source
from forkpoint.store.source import CodePlace, Source
from runs.models import Run
from runs.queries import kept_source, timeline
from runs.source.today import is_python

MOST_LINES, AROUND, MOST_FRAMES, MOST_BUILDERS = 300, 8, 8, 3
FAILURE, AGENT = "failure", "agent"  # two more roles

_BUILDERS = ("create_agent", "create_react_agent", "create_deep_agent", "CodeAgent", "ToolCallingAgent")
_FRAME = re.compile(r'  File "(.*)", line (\d+), in (.*)')
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass
class Excerpt:
    role: str
    name: str  # of the node, the tool or the function
    file: str = ""  # empty if there is only the note
    first: int = 0
    lines: list[str] = field(default_factory=list)
    marks: dict[int, str] = field(default_factory=dict)  # by line: the error, or nothing for a line that led to it
    note: str = ""
    is_cut: bool = False


@dataclass(frozen=True)
class StepSource:
    kept: Source
    excerpts: list[Excerpt]


class File:
    def __init__(self, name: str, text: str) -> None:
        self.name, self._text = name, text.removeprefix("\ufeff")
        self.lines = re.split(r"\r\n|\r|\n", self._text.rstrip("\r\n"))

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """None if it is written for a newer Python than this one. Inner ones come after those around them."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return list(ast.walk(ast.parse(self._text.encode(errors="replace"))))
        except (MemoryError, RecursionError, SyntaxError, ValueError):
            return []

    def function_at(self, line: int, name: str) -> tuple[int, int] | None:
        if not self.nodes:
            return (line, line + 4 * AROUND) if 0 < line <= len(self.lines) else None
        functions = (it for it in self.nodes if isinstance(it, (*_FUNCTIONS, ast.Lambda)))
        spans = (_span(it) for it in functions if getattr(it, "name", "<lambda>") == name)
        return next((it for it in spans if it[0] == line), None)

    def around(self, line: int) -> tuple[int, int]:
        """The function that holds the line, or else its statement."""
        holders = [it for it in self.nodes if isinstance(it, ast.stmt) and _span(it)[0] <= line <= _span(it)[1]]
        chosen = [it for it in holders if isinstance(it, _FUNCTIONS)][-1:] or holders[:1]
        first, last = _span(chosen[0]) if chosen else (1, MOST_LINES + 1)
        return (first, last) if last - first < MOST_LINES else (max(1, line - AROUND), line + AROUND)

    def excerpt(self, role: str, name: str, first: int, last: int) -> Excerpt:
        lines = self.lines[first - 1 : last]
        return Excerpt(role, name, self.name, first, lines[:MOST_LINES], is_cut=len(lines) > MOST_LINES)


def of_step(run: Run, step: timeline.Step) -> StepSource:
    """Raises NotFoundError, with the reason, if the step has no source."""
    span = kept_source.span_of_step(run, None if step.is_open else step.checkpoint.number)
    kept = kept_source.read(span.files)
    return StepSource(kept, _Finder(kept, kept_source.places(span), step).excerpts())


class _Finder:
    def __init__(self, kept: Source, places: list[CodePlace], step: timeline.Step) -> None:
        self._kept, self._places, self._step = kept, places, step
        self._files: dict[str, File] = {}

    def excerpts(self) -> list[Excerpt]:
        """Those with a failure come first."""
        found = [*self._nodes(), *self._tools()]
        for text in self._tracebacks():
            self._mark(found, text)
        found += () if any(it.file for it in found) else self._builders()
        return sorted(found, key=lambda it: (not any(it.marks.values()), not it.marks))

    def _file(self, path: str) -> File | None:
        if (name := self._kept.name_of(path)) in self._kept.files and name not in self._files:
            self._files[name] = File(name, self._kept.text(name))
        return self._files.get(name)

    def _nodes(self) -> Iterator[Excerpt]:
        row = self._step.checkpoint
        for name in dict.fromkeys(it for it in self._step.names if it != "__start__"):
            if row.kind == "smolagents":
                yield Excerpt(source.NODE, name, note="This is a step of smolagents' own loop.")
            else:
                yield from self._at(source.NODE, "|".join(row.scope), name)
                routers = (it for it in self._places if it[:3] == (source.ROUTER, "|".join(row.scope), name))
                yield from (it for it in map(self._excerpt, routers) if it.file)

    def _tools(self) -> Iterator[Excerpt]:
        calls = [it for it in self._step.calls if it.kind == "tool"]
        for name in dict.fromkeys(it.name for it in calls):
            has_run = any(it.source == "live" for it in calls if it.name == name)
            for excerpt in self._at(source.TOOL, "", name):
                reason = (
                    "" if has_run else "It did not run here: its result came from the recording, a stub or a person."
                )
                excerpt.note = f"{reason} {excerpt.note}".strip()
                yield excerpt

    def _at(self, role: str, scope: str, name: str) -> list[Excerpt]:
        excerpts = (self._excerpt(it) for it in self._places if it[:3] == (role, scope, name))
        found = list({(it.file, it.first, it.note): it for it in excerpts}.values())
        for excerpt in found if len(found) > 1 else ():
            excerpt.note = f"This name has {len(found)} functions, and one of them ran. {excerpt.note}".strip()
        return found or [Excerpt(role, name, note="No function of its own was seen to run.")]

    def _excerpt(self, place: CodePlace) -> Excerpt:
        file, name = self._file(place.path), self._kept.name_of(place.path)
        if file and (span := file.function_at(place.line, place.function.rpartition(".")[2])):
            return file.excerpt(place.role, place.name, *span)
        if reason := self._kept.about.left_out.get(name):
            note = f"It is in {name}, which was not kept, because {reason}."
        elif file:
            note = f"It is {place.function}, from a version of {name} that the process has since replaced."
        elif place.function.startswith("langgraph.pregel"):
            note = "It is a subgraph, whose steps have their own code."
        elif "-packages/" in place.path:
            note = f"Its code is in the package {place.function.partition('.')[0]}."
        else:
            note = f"It is {place.function}, which is not in the project's files."
        return Excerpt(place.role, place.name, note=note)

    def _tracebacks(self) -> list[str]:
        logs = self._step.logs().filter(kind="traceback") if "traceback" in self._step.log_kinds else []
        return [*(it.error for it in self._step.calls if it.source == "live"), *(it.text for it in logs)]

    def _mark(self, found: list[Excerpt], traceback: str) -> None:
        """The form is that of `forkpoint.recording.tracebacks`: the user's frames, and then the error."""
        if not (told := re.match(r"In your code:\n((?:  .*\n)+)(.*)", traceback)):
            return
        frames = [it.groups() for line in told[1].split("\n") if (it := _FRAME.fullmatch(line))][-MOST_FRAMES:]
        kept = [(file, int(line), name) for path, line, name in frames if (file := self._file(path))]
        for at, (file, line, name) in enumerate(kept, 1):
            holders = (it for it in found if it.file == file.name and 0 <= line - it.first < len(it.lines))
            if (excerpt := next(holders, None)) is None:
                found.append(excerpt := file.excerpt(FAILURE, name, *file.around(line)))
            excerpt.marks[line] = excerpt.marks.get(line) or (told[2] if at == len(kept) else "")

    def _builders(self) -> list[Excerpt]:
        """For a step that a library's code took. Among several calls, it is not known which built this agent."""
        self._kept.preload()
        texts = ((name, self._kept.text(name)) for name in self._kept.files if is_python(name))
        files = [File(name, text) for name, text in texts if any(it in text for it in _BUILDERS)]
        found = [
            file.excerpt(AGENT, name, *_span(node))
            for file in files
            for node in file.nodes
            if isinstance(node, ast.Call) and (name := ast.unparse(node.func).rpartition(".")[2]) in _BUILDERS
        ]
        return found if len(found) <= MOST_BUILDERS else []


def _span(node: ast.stmt | ast.expr) -> tuple[int, int]:
    return min(it.lineno for it in (node, *getattr(node, "decorator_list", ()))), node.end_lineno or node.lineno
