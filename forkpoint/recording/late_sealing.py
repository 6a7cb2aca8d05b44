"""Seals the secrets that people typed and that only this process knows, such as a remote worker's."""

from __future__ import annotations

import json

from forkpoint.masking import SECRETS, sealed_text
from forkpoint.store.postgres.writer import Recorder

_JSON = ("input", "turns", "pending", "config", "context")
_TEXT = ("name", "title")
_OF_RUN = f"select {', '.join(_JSON + _TEXT)} from runs_run where id = %s"
_ANSWERS = "select id, answer, reason from runs_approval where run_id = %s and status = 'decided'"


def seal(recorder: Recorder) -> None:
    """Call it inside a commit."""
    database = recorder.database
    run = database.rows(_OF_RUN, recorder.run.id)[0]
    new = {name: _sealed(run[name]) for name in _JSON} | {name: SECRETS.mask(run[name]) for name in _TEXT}
    if changed := {name: text for name, text in new.items() if text != run[name]}:
        recorder.set(**changed)
    for row in database.rows(_ANSWERS, recorder.run.id):
        answer, reason = _sealed(row["answer"]), json.loads(_sealed(json.dumps(row["reason"])))
        if (answer, reason) != (row["answer"], row["reason"]):
            database.update("runs_approval", row["id"], answer=answer, reason=reason)


def _sealed(text: str) -> str:
    return json.dumps(sealed_text.sealed(SECRETS, json.loads(text))) if text and SECRETS.keys else text
