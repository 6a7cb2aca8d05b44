"""Puts what a run contains into Markdown as quoted data, which can neither end its quotes nor steer a terminal."""

import re

_UNSHOWN = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f"
_IN_A_LINE, _IN_A_BLOCK = re.compile(rf"[\t\n{_UNSHOWN}]"), re.compile(f"[{_UNSHOWN}]")
_LONG_FENCE = re.compile("`{20,}")


def code(text: str, longest: int = 200) -> str:
    """On one line. An ellipsis after the quotes says that it is cut."""
    whole = _escaped(_IN_A_LINE, text[: longest + 1])
    line = whole[:longest]
    if not line.strip():
        return "(blank)"
    ticks, gap = _fence(line, 1), " " * (line[0] in "` " or line[-1] in "` ")
    return f"{ticks}{gap}{line}{gap}{ticks}{'…' * (len(whole) > longest)}"


def block(text: str, longest: int) -> str:
    whole = _escaped(_IN_A_BLOCK, text[: longest + 1])
    fence = _fence(shown := whole[:longest], 3)
    return f"{fence}\n{shown}\n{fence}" + "\n…" * (len(whole) > longest)


def fitting(text: str, room: int) -> int:
    """How many of its first characters a block can show in that much room."""
    count = min(len(text), room)
    while (excess := len(_escaped(_IN_A_BLOCK, text[:count])) - room) > 0:
        count -= max(1, excess // 10)
    return count


def plain(text: str) -> str:
    """For a sentence of Forkpoint's own, which may name a part of a run."""
    return _escaped(_IN_A_BLOCK, text)


def _escaped(pattern: re.Pattern[str], text: str) -> str:
    spelt = pattern.sub(lambda found: ascii(found[0])[1:-1], text)
    return _LONG_FENCE.sub(lambda found: r"\x60" * len(found[0]), spelt)


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
