from __future__ import annotations

import json
from typing import Any

from django.db import models


class JSONText(models.Field):
    """JSON kept as text, because jsonb refuses NUL and lone surrogates, and reorders keys."""

    def db_type(self, connection: Any) -> str:
        return "text"

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Any:
        return None if value is None else json.loads(value)

    def get_prep_value(self, value: Any) -> str:
        return json.dumps(value)
