"""The settings that a model sends with a prompt, in a form that is the same in every process and holds no key."""

from __future__ import annotations

import re
from collections.abc import Container, Mapping
from typing import Any

from forkpoint.integrations import model_attributes
from forkpoint.masking import SECRETS, secret_part
from forkpoint.recording.volatile_values import BY_NATURE
from forkpoint.values.blobs import digest

_TUNING = (
    *("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty", "reasoning_effort"),
    *("reasoning", "thinking", "max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens"),
)
# How a request travels, and not what it asks.
_TRANSPORT = re.compile(r"(^|_)(timeout|retries|proxy|proxies)$|^(streaming|stream_usage|credentials.*|http_.*)$")
_CREDENTIAL = re.compile(
    r"(^|[-_])(api[-_]?key|access[-_]key([-_]id)?|secret([-_]key)?|pass(word|wd)|pwd|dsn|authorization|auth|cookie|sig(nature)?)$"
    r"|(^|(api|auth|authorization|access|session|bearer|ad|hf|refresh|security)[-_])token$",
    re.IGNORECASE,
)
_PASSING_HEADER = re.compile(r"auth|key|token|secret|cookie|signature|session|trace|baggage|(request|correlation)-id")
_URL = re.compile(r"(https?://)(?:[^/?#\s]*@)?([^/?#\s]*)([^?#\s]*)(?:\?([^#\s]*))?(?:#\S*)?")


def sent(model: Any, given: Mapping[str, Any], left_out: Container[str] = ()) -> dict[str, Any]:
    """The model's attributes, and over those the options that the call is given."""
    attributes = model_attributes.steady(model)
    settings = {name: it for name, it in attributes.items() if name not in left_out and not is_empty(it)}
    options = {name: model_attributes.as_data(value, keeps_objects=True) for name, value in given.items()}
    merged = {name: it for name, it in {**settings, **options}.items() if not _TRANSPORT.search(name)}
    # A call's `extra_body`, say, may be merged with the model's own.
    merged.update({f"{name} of the model": settings[name] for name in options if type(settings.get(name)) is dict})
    cleaned: dict[str, Any] = without_keys(merged)
    return cleaned


def without_keys(value: Any, name: str = "") -> Any:
    """Leaves out credentials, also in headers and addresses. What might be one is kept only as a digest."""
    if isinstance(value, dict) and name.lower().endswith("headers"):
        lasting = {key: it for key, it in value.items() if not _PASSING_HEADER.search(str(key).lower())}
        return {key: _digest(BY_NATURE.sub("", SECRETS.mask(str(it)))) for key, it in lasting.items()}
    if isinstance(value, dict):
        is_schema = name == "properties"  # where `headers` or `token` only names an argument
        others = {key: it for key, it in value.items() if not _is_key(str(key), it)}
        kept = {key: without_keys(it, "" if is_schema else str(key)) for key, it in others.items()}
        return {key: it for key, it in kept.items() if not (is_empty(it) and not is_empty(value[key]))}
    if isinstance(value, list):
        return [without_keys(item, name) for item in value]
    if isinstance(value, str) and (url := _URL.fullmatch(SECRETS.mask(value).replace("[secret ", "[secret-"))):
        query = [part for part in (url[4] or "").split("&") if part and not _is_key_in_query(part)]
        rest = url[3] + ("?" + "&".join(query) if query else "")
        return url[1] + url[2] + re.sub(r"[\w.~%+-]{20,}", lambda found: _digest(found[0]), rest)
    if isinstance(value, str) and secret_part(name, value):
        return _digest(SECRETS.mask(value))
    return value


def is_empty(value: Any) -> bool:
    return value is None or (type(value) in (dict, list, tuple) and not value)


def tuning(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: settings[name] for name in _TUNING if settings.get(name) not in (None, {}, [])}


def _is_key(name: str, value: Any) -> bool:
    return isinstance(value, str) and bool(_CREDENTIAL.search(name))


def _is_key_in_query(part: str) -> bool:
    name, _, value = part.partition("=")
    return name.lower() in ("key", "code") or _is_key(name, value)


def _digest(text: str) -> str:
    return f"[digest {digest(text.encode(errors='replace'))[:8]}]"
