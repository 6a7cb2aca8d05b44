"""An outline while it is written. It keeps to its size, and says which command gives what it leaves out."""

from collections.abc import Callable, Iterable

from debugger.quoting import code
from runs.models import Run

LONGEST, LONGEST_ASKED = 20_000, 5_000_000  # characters
_KEPT_FREE = 2500  # for what a command prints around it


def short_id(run: Run) -> str:
    return str(run.id)[:8]


class Outline:
    def __init__(self, longest: int = LONGEST, flags: str = "") -> None:
        """`flags` are those that every command needs, such as its --data."""
        self._parts: list[str] = []
        self._flags, self.room = flags, longest - _KEPT_FREE

    def command(self, words: str) -> str:
        return code(f"forkpoint {words} {self._flags}".strip(), 1000)

    def fork_command(self, run: Run, number: int) -> str:
        """A file's run cannot be forked where it is."""
        if self._flags.startswith("--file"):
            return f"a fork at checkpoint {number}"
        return self.command(f"fork {short_id(run)} --at {number}")

    def add(self, *paragraphs: str) -> None:
        for text in filter(None, paragraphs):
            self._parts.append(text)
            self.room -= len(text) + 2

    def add_lines(self, lines: Iterable[str], room: int, rest: Callable[[int], str]) -> None:
        """As many as fit. `rest` takes that number, and says where the others are."""
        shown, room = list[str](), min(room, self.room)
        for line in lines:
            if (room := room - len(line) - 1) < 0:
                shown.append(f"- … {rest(len(shown))}")
                break
            shown.append(line)
        self.add("\n".join(shown))

    def place(self) -> int:
        """Of the next paragraph, for one that is written last because it takes the room that is left."""
        return len(self._parts)

    def insert(self, place: int, *paragraphs: str) -> None:
        self._parts[place:place] = paragraphs
        self.room -= sum(len(it) + 2 for it in paragraphs)

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, self._parts))
