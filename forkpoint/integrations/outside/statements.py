"""Tells a database statement that only reads from one that may write."""

from __future__ import annotations

import re

_NOT_CODE = re.compile(r"--[^\n]*|/\*.*?\*/|'[^']*'|\"[^\"]*\"", re.S)
_READING = re.compile(
    r"(?i)[\s(]*(select|with|values|table|show|explain|describe|desc|declare|fetch|close|use|listen"
    r"|set|reset|discard|deallocate|begin|start|commit|rollback|savepoint|release)\b|\s*$"
)
_WRITING = re.compile(r"(?i)\b(insert|(?<!for )(?<!key )update|delete|merge|into|nextval|setval|global|persist)\b")
_READING_IN_REDIS = re.compile(
    r"(?i)(m?get|getrange|strlen|exists|type|p?ttl|keys|[hsz]?scan|ping|info|select|hello|client|auth|dbsize|time"
    r"|h(get|mget|getall|keys|vals|len|exists)|l(range|len|index)|s(members|ismember|card)|x(range|revrange|len|read)"
    r"|z(rev)?(range\w*(?<!store)|rank|score|card|count)|json\.m?get|ft\.(search|info|aggregate))( .*)?"
)


def sql_may_write(text: str) -> bool:
    """A `select` that calls a function which writes is not seen through."""
    code = _NOT_CODE.sub(" ", text)
    return bool(_WRITING.search(code)) or not all(map(_READING.match, code.split(";")))


def redis_may_write(command: str) -> bool:
    return not _READING_IN_REDIS.fullmatch(command)
