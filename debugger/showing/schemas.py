"""Reads an agent's JSON schema for a form. Whatever is malformed in it counts as not said."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}
_MOST_HOPS = 8  # references can form a ring


@dataclass(frozen=True)
class Schema:
    own: Any = None
    root: Any = None

    @classmethod
    def of(cls, whole: Any) -> Schema:
        return cls(whole, whole)

    @cached_property
    def _options(self) -> list[dict[str, Any]]:
        return _flattened(self.own, self.root, _MOST_HOPS)

    @cached_property
    def _said(self) -> dict[str, Any]:
        """Its only option but null, if it has just one."""
        options = [it for it in self._options if it.get("type") != "null"]
        return options[0] if len(options) == 1 else self.own if isinstance(self.own, dict) else {}

    @cached_property
    def _named(self) -> set[str]:
        named = [it.get("type", "object" if "properties" in it else "any") for it in self._options]
        return {str(name) for it in named for name in (it if isinstance(it, list) else [it])}

    @property
    def types(self) -> set[str]:
        """Without null, and with an integer as a number. Empty if it takes anything."""
        names = {"number" if name == "integer" else name for name in self._named} - {"null"}
        return set() if "any" in names else names

    @property
    def is_nullable(self) -> bool:
        return "null" in self._named

    @property
    def is_whole_number(self) -> bool:
        return self._named - {"null"} == {"integer"}

    @property
    def choices(self) -> list[Any]:
        """All that it takes but null, if it lists that."""
        options = [it for it in self._options if it.get("type") != "null"]
        lists = [[it["const"]] if "const" in it else _part(it, "enum", list) for it in options]
        found = [choice for it in lists for choice in it] if all(lists) else []
        return found or ([True, False] if self.types == {"boolean"} else [])

    @property
    def properties(self) -> dict[str, Schema]:
        return {key: Schema(it, self.root) for key, it in _part(self._said, "properties", dict).items()}

    def requires(self, key: str) -> bool:
        return key in _part(self._said, "required", list)

    def property_of(self, key: str) -> Schema:
        return Schema(_part(self._said, "properties", dict).get(key, self.get("additionalProperties")), self.root)

    def item(self, at: int) -> Schema:
        first = _part(self._said, "prefixItems", list)
        return Schema(first[at] if at < len(first) else self.get("items"), self.root)

    def get(self, keyword: str) -> Any:
        return self._said.get(keyword)


def like(values: list[Any]) -> Any:
    """The schema that these values have in common, for one more like them."""
    if values and all(isinstance(it, dict) and it and "$type" not in it for it in values):
        keys = dict.fromkeys(key for it in values for key in it)
        return {"properties": {key: like([it[key] for it in values if key in it]) for key in keys}}
    if values and all(isinstance(it, list) for it in values):
        return {"type": "array", "items": like([item for it in values for item in it])}
    names = {_TYPES.get(type(it)) for it in values}
    return {"type": names.pop()} if len(names) == 1 and None not in names else {}


def _flattened(schema: Any, root: Any, hops: int) -> list[dict[str, Any]]:
    if not isinstance(schema, dict) or not hops:
        return [{}]
    inner = _part(schema, "anyOf", list) or _part(schema, "oneOf", list)
    if len(every := _part(schema, "allOf", list)) == 1:
        inner = every
    if name := _part(schema, "$ref", str).rpartition("/")[2]:
        inner = [root if name == "#" else {**_part(root, "definitions", dict), **_part(root, "$defs", dict)}.get(name)]
    return [{**it, **schema} for option in inner for it in _flattened(option, root, hops - 1)] or [schema]


def _part(schema: Any, keyword: str, kind: type) -> Any:
    found = schema.get(keyword) if isinstance(schema, dict) else None
    return found if isinstance(found, kind) else kind()
