"""Interrupts that wait for a person, and their answers."""

from __future__ import annotations

import json
import uuid
from collections.abc import Sequence
from typing import Any

from langgraph.types import Interrupt

from ..masking import SECRETS
from .recorder import Recorder


def ask(recorder: Recorder, interrupts: Sequence[Interrupt], checkpoint: int) -> None:
    encoder = recorder.database.encoder()
    with recorder.change_status():
        for interrupt in {interrupt.id: interrupt for interrupt in interrupts}.values():
            recorder.add(
                "runs_approval",
                id=uuid.uuid4(),
                checkpoint=checkpoint,
                kind="question",
                key=interrupt.id,
                value=encoder.view(interrupt.value),
                schema=json.dumps(SECRETS.mask_json(getattr(interrupt, "response_schema", None)), default=str),
            )
        recorder.set(status="waiting", note="")


def take_answers(recorder: Recorder) -> dict[str, Any]:
    """Each is given to the graph once. After a crash the graph asks again, which is the safe side."""
    with recorder.commit(""):
        rows = recorder.database.rows(
            "update runs_approval set delivered = true"
            " where run_id = %s and status = 'decided' and not delivered returning key, answer",
            recorder.run.id,
        )
    return {row["key"]: json.loads(row["answer"]) for row in rows}
