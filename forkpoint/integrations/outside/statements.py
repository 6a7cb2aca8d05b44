"""Tells a database statement that only reads from one that may write."""

from __future__ import annotations

import re

_NOT_CODE = re.compile(r"--[^\n]*|/\*.*?\*/|'[^']*'|\"[^\"]*\"", re.S)
_READING = re.compile(
    r"(?i)[\s(]*(select|with|values|table|show|explain|describe|desc|declare|fetch|close|use|listen"
    r"|set|reset|discard|deallocate|begin|start|commit|rollback|savepoint|release)\b|\s*$"
)
_WRITING = re.compile(r"(?i)\b(insert|(?<!for )(?<!key )update|delete|merge|into|nextval|setval|global|persist)\b")
# A statement that begins with a call, as in `select refund(1)` or `select * from refund(1)`.
_CALLING = re.compile(r"(?i)\s*select\s+(?:\*\s+from\s+)?(?:\w+\.)?(\w+)\s*\(([^;]*)")
_KNOWN_TO_READ = re.compile(
    r"(?i)version|database|schema\w*|now|current_\w+|last\w+|set_config|to_\w+|json\w*|cast|coalesce|exists|distinct"
    r"|count|sum|min|max|avg|round|lower|upper|date\w*|array|unnest|generate_series|pg_(?!notify|terminate|cancel)\w+"
)
_SETTING_UP = re.compile(r"(?i)\s*create\s+(\w+\s+){1,3}if\s+not\s+exists\b")
_READING_IN_REDIS = re.compile(
    r"(?i)(m?get|getrange|strlen|exists|type|p?ttl|keys|[hsz]?scan|ping|info|select|hello|client|auth|dbsize|time"
    r"|h(get|mget|getall|keys|vals|len|exists)|l(range|len|index)|s(members|ismember|card)|x(range|revrange|len|read)"
    r"|z(rev)?(range\w*(?<!store)|rank|score|card|count)|json\.m?get|ft\.(search|info|aggregate))( .*)?"
)


def sql_may_write(text: str) -> bool:
    """A function that writes is not seen if a query over a table calls it."""
    code = _NOT_CODE.sub(" ", text)
    return bool(_WRITING.search(code)) or any(not _READING.match(it) or _only_calls(it) for it in code.split(";"))


def sql_only_sets_up(text: str) -> bool:
    """Whether all that it writes is to create what is not there yet."""
    return all(_SETTING_UP.match(it) or not sql_may_write(it) for it in _NOT_CODE.sub(" ", text).split(";"))


def _only_calls(statement: str) -> bool:
    """Whether it reads no table, and is there to call a function that may write."""
    call = _CALLING.match(statement)
    return bool(call and not _KNOWN_TO_READ.fullmatch(call[1]) and not re.search(r"(?i)\bfrom\b", call[2]))


def redis_may_write(command: str) -> bool:
    return not _READING_IN_REDIS.fullmatch(command)
