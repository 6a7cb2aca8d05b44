"""What a fork can do outside itself, in a few sentences."""

from __future__ import annotations

from dataclasses import dataclass

from forkpoint.store.run_options import ReplayOptions
from forkpoint.text import plural

MOST_NAMED = 3


@dataclass(frozen=True)
class Effects:
    """Each is a list of what it applies to, in words, or empty."""

    reused: str
    stubbed: str
    asks: str
    real: str
    is_unguarded: bool  # a call that changes something can run without anyone having allowed that tool for good


def describe(
    options: ReplayOptions,
    recorded: list[tuple[str, int]],
    allowed: list[str],
    held: list[str],
    runs_code: bool = False,
) -> Effects:
    """`recorded` counts the calls that have a whole result, by name. `allowed` are the tools that are always run."""

    def mode(name: str) -> str:
        choice = options.chosen_for([name]) or options.tools
        return "stub" if isinstance(choice, dict) else str(choice)

    def chosen(*modes: str) -> list[str]:
        return [name for name in options.by_tool if mode(name) in modes]

    reusable = {name: count for name, count in recorded if mode(name) in ("reuse", "guarded", "strict")}
    reused = [f"{plural(sum(reusable.values()), 'recorded call')} of {_named([*reusable])}"] if reusable else []
    reused += ["the recorded model replies"] * (options.models != "live")

    free = [name for name in allowed if mode(name) == "guarded" and name not in held]
    others = "any other" if free or held or options.by_tool else "any"
    asks = [_named([*held, *chosen("ask")])]
    asks += _new_calls([name for name in chosen("guarded", "strict") if name not in free])
    asks += ["a new model call"] * (options.models == "strict")
    real = {"live": ["model calls"], "reuse": ["new model calls"]}.get(options.models, [])
    real += [f"every call of {_named(chosen('live'))}"] * bool(chosen("live"))
    real += _new_calls([*chosen("reuse"), *free])
    if options.tools == "guarded":
        asks.append(f"{others} new call that could change something")
        real.append("new GET requests")
    elif options.tools == "strict" and options.is_strict and options.allow_network:
        asks.append(f"{others} new tool call")
        real.append("new requests, commands and connections")
    elif options.tools == "strict":
        asks.append(f"{others} new tool call, request or command")
    elif options.tools == "reuse":
        real.append(f"{others} new tool call, request or command")
    else:
        real.append(f"{others} tool call, request or command, even one that ran before")
    is_unguarded = options.tools in ("live", "reuse") or bool(chosen("live", "reuse"))
    return Effects(
        _joined(reused),
        _named(chosen("stub")),
        _joined(asks),
        _joined([*real, "the steps' own code", "generated code" * runs_code]),
        is_unguarded,
    )


def _new_calls(names: list[str]) -> list[str]:
    return [f"new calls of {_named(names)}"] if names else []


def _named(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = len(names) - MOST_NAMED
    return _joined([*names[:MOST_NAMED], f"{more} more"] if more > 1 else names)


def _joined(parts: list[str]) -> str:
    *first, last = [part for part in parts if part] or [""]
    return f"{', '.join(first)} and {last}" if first else last
