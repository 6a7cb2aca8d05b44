"""The texts and the tools in a prompt, in any library's or provider's form, and in its stored JSON too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from forkpoint.overrides import replacements

TOOL_LISTS = ("tools", "functions", "function_declarations", "functionDeclarations")
_TOOL_HOLDERS = ("toolConfig", "tool_config")
_TOOL_CHOICES = ("tool_choice", "toolChoice", "function_call")
_DEFINITIONS = ("function", "toolSpec", "custom")
_TEXT_KEYS = ("text", "content", "toolResult")


@dataclass(frozen=True)
class Text:
    """One text, and the list or dict that has it."""

    holder: Any
    key: Any
    label: str = ""  # for a description, the argument that it is about

    @property
    def value(self) -> str:
        return str(self.holder[self.key])

    def set(self, value: str) -> None:
        self.holder[self.key] = value

    def replace(self, old: str, new: str) -> bool:
        """Whether it had `old`."""
        if found := old in self.value:
            self.set(replacements.replaced(self.value, old, new))
        return found


@dataclass(frozen=True)
class MessageTexts:
    role: str
    texts: list[Text]

    @property
    def is_system(self) -> bool:
        return self.role in ("system", "developer")


@dataclass(frozen=True)
class OfferedTool:
    name: str
    definition: dict[str, Any]
    item: Any
    among: list[Any]

    def descriptions(self) -> list[Text]:
        """Its own, and those of its arguments."""
        return sorted(_descriptions(self.definition, ""), key=lambda it: bool(it.label))


def messages_in(messages: Sequence[Any]) -> list[MessageTexts]:
    found = []
    for fields in map(_fields, messages):
        role = fields.get("role") or fields.get("type") or ""
        texts = list(_texts(fields, "content")) if "content" in fields else []
        role = role.get("value") if isinstance(role, dict) else getattr(role, "value", role)  # an enum, or its JSON
        found.append(MessageTexts(str(role), texts))
    return found


def tools_in(options: dict[str, Any]) -> list[OfferedTool]:
    found = []
    for name, value in options.items():
        if name in _TOOL_HOLDERS and isinstance(value, dict):
            found += tools_in(value)
        for item in value if name in TOOL_LISTS and isinstance(value, list) else ():
            fields = _fields(item)
            fields = next((fields[it] for it in _DEFINITIONS if isinstance(fields.get(it), dict)), fields)
            if isinstance(called := fields.get("name", fields.get("type")), str):
                found.append(OfferedTool(called, fields, item, value))
            else:
                found += tools_in(fields)
    return found


def drop_tool(options: dict[str, Any], name: str) -> bool:
    """Whether it was there. What providers refuse without it goes too: an empty list, and a choice of that tool."""
    dropped = [it for it in tools_in(options) if it.name == name]
    for tool in dropped:
        tool.among[:] = [it for it in tool.among if it is not tool.item]
    if not dropped:
        return False
    for holder in (options, *(options[it] for it in _TOOL_HOLDERS if isinstance(options.get(it), dict))):
        for key in (it for it in _TOOL_CHOICES if name in names_in(holder.get(it))):
            del holder[key]
    if not any(it.among for it in dropped):
        _drop_empty_lists(options)
    return True


def names_in(choice: Any) -> list[str]:
    """Every key and text in a choice of tool, which each provider spells in its own way."""
    if isinstance(choice, dict):
        return [name for key, it in choice.items() for name in ([key] if it == {} else names_in(it))]
    return [choice] if isinstance(choice, str) else []


def _drop_empty_lists(options: dict[str, Any]) -> None:
    for key in options.keys() & TOOL_LISTS:  # Gemini has lists within its list
        options[key] = [it for it in options[key] if not any(_fields(it).get(inner) == [] for inner in TOOL_LISTS)]
    if not (tools_in(options) or any(options.get(it) for it in TOOL_LISTS)):
        for key in (*TOOL_LISTS, *_TOOL_HOLDERS, *_TOOL_CHOICES, "parallel_tool_calls"):
            options.pop(key, None)


def _fields(item: Any) -> dict[str, Any]:
    """Not a copy: to change it changes the item."""
    found = item if isinstance(item, dict) else getattr(item, "__dict__", None)
    return found if isinstance(found, dict) else {}


def _texts(holder: Any, key: Any) -> Iterator[Text]:
    value = holder[key]
    if isinstance(value, str):
        yield Text(holder, key)
    elif isinstance(value, list):
        for at in range(len(value)):
            yield from _texts(value, at)
    elif isinstance(value, dict):
        for name in filter(value.__contains__, _TEXT_KEYS):
            yield from _texts(value, name)


def _descriptions(schema: Any, label: str) -> Iterator[Text]:
    for key, value in schema.items() if isinstance(schema, dict) else enumerate(schema):
        if key == "description" and isinstance(value, str):
            yield Text(schema, key, label)
        elif key in ("properties", "inputs", "$defs") and isinstance(value, dict):
            for name, part in value.items():
                yield from _descriptions([part], f"{label}.{name}".lstrip("."))
        elif isinstance(value, (dict, list)) and key not in ("default", "examples", "enum", "const"):
            yield from _descriptions(value, label)
