"""Notes each uuid that the process draws. Install it before the user's code is imported."""

from __future__ import annotations

import uuid
from typing import Any

from forkpoint.integrations.patches import Patches
from forkpoint.recording import volatile_values


def patch(patches: Patches) -> None:
    patches.wrap(uuid, "uuid4", _noting)


def _noting(plain: Any) -> Any:
    def uuid4() -> Any:
        volatile_values.note_drawn(made := plain())
        return made

    return uuid4
