"""The tool calls that an imported thread shows as made. A fork asks before it makes one again."""

from __future__ import annotations

import json
from typing import Any

from forkpoint.values.blobs import digest
from forkpoint.values.codec import ValueCodec

REPEATED = "The imported thread shows that this call was made, and has no recording of it. It would run again."


def key_of(codec: ValueCodec, name: str, arguments: Any) -> str:
    return digest(json.dumps([name, codec.look(arguments)], sort_keys=True).encode())
