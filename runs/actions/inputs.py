"""Checks what a run is started with, as far as that can be done without the agent's code."""

from __future__ import annotations

import base64
import io
import itertools
import json
from collections.abc import Container
from typing import Any

from PIL import Image

from forkpoint.errors import InvalidError, TooLargeError, nearest
from forkpoint.expressions import expression
from forkpoint.masking import HIDDEN, masks
from forkpoint.masking.restorer import CHOICES
from forkpoint.masking.sealed_text import each_text, shown
from forkpoint.text import one_line, printable
from forkpoint.values.stored_value import same_json
from runs.models import Agent

DEEPEST = 100
_CONFIG = {
    "configurable": dict,
    "recursion_limit": int,
    "max_concurrency": int,
    "tags": list,
    "metadata": dict,
    "run_name": str,
}
_TASK = ["task", "additional_args", "images"]
_TYPE_NAMES = {dict: "an object", int: "a whole number from 1 up", list: "a list", str: "a string"}


def parse_json(text: str | bytes, what: str) -> Any:
    def refuse(constant: str) -> None:
        raise InvalidError(
            f'{what} is not valid JSON: write {constant} as {{"$type": "float", "value": "nan"}} or "inf".'
        )

    try:
        data = json.loads(text, parse_constant=refuse, parse_float=lambda digits: _finite(digits, what))
    except RecursionError:
        raise TooLargeError(f"{what} is nested more than {DEEPEST} levels deep.") from None
    except ValueError as error:
        raise InvalidError(f"{what} is not valid JSON: {error}.") from error
    level = [data]
    for _ in range(DEEPEST + 1):
        level = [
            item
            for part in level
            if isinstance(part, (dict, list))
            for item in (part.values() if isinstance(part, dict) else part)
        ]
    if level:
        raise TooLargeError(f"{what} is nested more than {DEEPEST} levels deep.")
    return data


def _finite(digits: str, what: str) -> float:
    if abs(number := float(digits)) == float("inf"):
        raise InvalidError(f"{what} has the number {digits[:30]}, which is too large for a float.")
    return number


def check_input(agent: Agent, given: Any) -> None:
    if agent.kind == "smolagents":
        _check_task(given)
    elif given is None:
        raise InvalidError("input is missing. Use {} to start a graph with nothing.")
    elif (keys := agent.description.get("keys")) is not None:
        if not isinstance(given, dict):
            raise InvalidError(f"The input of {agent.name} is an object. Its keys are {', '.join(keys)}.")
        if given and not given.keys() & {*keys, "$script"}:
            first = next(iter(given))
            raise InvalidError(
                f"The graph would ignore this input, because it takes no {first!r}. {nearest(first, keys)}"
            )


def _check_task(given: Any) -> None:
    if not isinstance(given, dict) or not isinstance(given.get("task"), str) or not given["task"].strip():
        raise InvalidError('The input of a smolagents agent needs a task, as in {"task": "Add 2 and 3"}.')
    for key in given.keys() - set(_TASK):
        raise InvalidError(f"The input of a smolagents agent has no {key!r}. {nearest(key, _TASK)}")
    if not isinstance(given.get("additional_args") or {}, dict):
        raise InvalidError("additional_args is an object of variables by name.")
    if not isinstance(images := given.get("images") or [], list):
        raise InvalidError("images is a list of image files, each in base64.")
    for number, image in enumerate(images, 1):
        try:
            Image.open(io.BytesIO(base64.b64decode(image)), formats=["PNG", "JPEG", "GIF", "WEBP"]).verify()
        except (OSError, SyntaxError, TypeError, ValueError, Image.DecompressionBombError):
            raise InvalidError(f"Image {number} is not a whole PNG, JPEG, GIF or WebP file in base64.") from None


def checked_fork_config(config: Any, inherited: dict[str, Any]) -> dict[str, Any]:
    """A recorded call can have settings that a new run cannot, such as `interrupt_before`. Its forks keep those."""
    given = config.items() if isinstance(config, dict) else ()
    had = {key: it for key, it in inherited.items() if key != "configurable"}
    kept = {key: it for key, it in given if key in had and (key not in _CONFIG or same_json(it, had[key]))}
    rest = {key: it for key, it in given if key not in kept} if kept else config
    return checked_config(rest, inherited.get("configurable", {})) | kept


def checked_config(config: Any, had: Container[str] = ()) -> dict[str, Any]:
    """As in LangGraph, a key that is not one of config's own belongs in `configurable`."""
    if not isinstance(config, dict):
        raise InvalidError('config is an object, as in {"configurable": {"user": "u1"}, "recursion_limit": 50}.')
    for key, kind in _CONFIG.items():
        if key in config and (type(config[key]) is not kind or (kind is int and config[key] < 1)):
            raise InvalidError(f"config.{key} must be {_TYPE_NAMES[kind]}.")
    configurable = {
        **{key: item for key, item in config.items() if key not in _CONFIG},
        **config.get("configurable", {}),
    }
    for key in configurable:
        if key.startswith(("__pregel", "checkpoint_")) or (key in ("callbacks", "run_id") and key not in had):
            raise InvalidError(f"Forkpoint sets {key} itself. Leave it out of config.")
    return {
        **{key: config[key] for key in config if key in _CONFIG},
        **({"configurable": configurable} if configurable else {}),
    }


def checked_break_when(text: str | None) -> str:
    return expression.check(text, expression.AT_A_CHECKPOINT) if text and text.strip() else ""


def checked_breakpoints(names: Any) -> list[str]:
    if not isinstance(names, list) or not all(isinstance(name, str) and printable(name) == name for name in names):
        raise InvalidError("breakpoints is a list of node names.")
    return list(dict.fromkeys(names))


def merged(inherited: Any, given: Any) -> Any:
    """A fork's settings: what it gives, over what it inherits."""
    if (
        isinstance(inherited, dict)
        and isinstance(given, dict)
        and "$env" not in (*given, *inherited)
        and "$script" not in inherited
    ):
        return {**inherited, **{key: merged(inherited.get(key), item) for key, item in given.items()}}
    return given


def unmasked(typed: Any, stored: Any, name: str = "") -> Any:
    """Settings come back from a form as they were shown. A mask that was left in stands for its secret."""
    if isinstance(typed, dict):
        return {
            key: unmasked(item, stored.get(key) if isinstance(stored, dict) else None, key)
            for key, item in typed.items()
        }
    if isinstance(typed, list):
        known = stored if isinstance(stored, list) else []
        return [unmasked(item, known[at] if at < len(known) else None, name) for at, item in enumerate(typed)]
    if isinstance(typed, str) and HIDDEN in typed:
        sealed = [match[0] for match in masks.SEALED.finditer(stored)] if isinstance(stored, str) else []
        if typed == stored:
            return typed
        if len(sealed) != typed.count(HIDDEN):
            raise InvalidError(
                f'{name} is masked. Type it again, or write {{"$env": "NAME"}} to read it from the environment.'
            )
        return "".join(itertools.chain(*zip(typed.split(HIDDEN), [*sealed, ""], strict=True)))
    return typed


def with_secrets_of(stored: Any, typed: Any) -> Any:
    """An input that a form began with the stored one. A mask that was left in stands for its secret."""
    sealed = {masks.mask_for(it[1]): it[0] for it in masks.SEALED.finditer(json.dumps(stored, ensure_ascii=False))}
    return each_text(typed, lambda text, key: masks.MASK.sub(lambda mask: sealed.get(mask[0], mask[0]), text))


def checked_secret_choices(given: Any) -> dict[str, str]:
    if not isinstance(given, dict) or any(printable(name) != name or it not in CHOICES for name, it in given.items()):
        raise InvalidError('secrets says what to use for each name, as in {"DB_PASSWORD": "today"}, or "mask".')
    return given


def title_of(given: Any) -> str:
    """The task, the last message, or else the values, of an input that is sealed."""
    text = _said(shown(given))
    return printable(one_line(text, 200))


def _said(given: Any) -> str:
    if isinstance(given, str):
        return given
    if isinstance(given, dict):
        for key in ("task", "messages", "content"):
            if given.get(key):
                return _said(given[key])
        return "  ".join(
            item if isinstance(item, str) and len(given) == 1 else f"{key}={_short(item)}"
            for key, item in given.items()
        )
    return _said(given[-1]) if isinstance(given, list) and given else _short(given)


def _short(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)[:200]
