"""Takes the batches that a program on another machine has recorded."""

import itertools
import logging
import math
import time
from typing import Annotated, Literal

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from ninja import Query, Router, Schema
from pydantic import StringConstraints

from debugger.access import person_of, refusal
from debugger.accounts import recording_rate
from debugger.api.responses import Ok, raw_body, refuses
from debugger.api.shapes import common
from forkpoint.errors import InvalidError, WrongMomentError
from forkpoint.store.spool import batches
from runs.spool import endings, loading

logger = logging.getLogger(__name__)
router = Router()

MOST_BATCHES, MOST_SECONDS = 200, 5  # of one request. The sender offers the rest again.


class Sending(Schema):
    process: Annotated[str, StringConstraints(pattern=r"^[\w.-]{1,100}$")] = "-"
    state: Literal["running", "ending", "ended"] = "running"


@router.post("/recordings", openapi_extra=raw_body("Whole batches of a spool.", is_required=False))
@refuses(429)
def take_batches(request: HttpRequest, sending: Query[Sending]) -> Ok[common.Receipt] | HttpResponse:
    """The body is whole batches of one process's spool, in order. With none, it says whether the process lives."""
    name, body = person_of(request).name, request.body
    offered = list(itertools.islice(batches.whole_ones(body), MOST_BATCHES))
    if wait := recording_rate.wait_after(name, len(body), len(offered)):
        response = refusal(429, f"{name} is recording more than FORKPOINT_RECORD_LIMIT allows. Send it again later.")
        response["Retry-After"] = math.ceil(wait)
        return response
    if body and not body.endswith(batches.END):
        raise InvalidError("The body is not whole batches of a spool.")
    sender = loading.Sender(True, f"{name} {sending.process}")
    taken, refused = _store(offered, sender, None if sending.state == "running" else False)
    if not body and sending.state == "ended":
        for key in endings.unfinished_of(sender.name):
            endings.cut_short(key, endings.PROGRAM_ENDED)
    elif not body:
        loading.heard_of(endings.unfinished_of(sender.name), sender.name)
    return Ok[common.Receipt]({"taken": taken, "refused": refused})


def _store(offered: list[bytes], sender: loading.Sender, may_wait: bool | None) -> tuple[int, list[str]]:
    """One that can never be stored counts as taken, so that it holds up no other."""
    refused: list[str] = []
    deadline = time.monotonic() + MOST_SECONDS
    done = loading.store_together(offered, sender)
    for taken, batch in enumerate(offered):
        try:
            if loading.head_of(batch)[0] in done:
                continue
            if taken and time.monotonic() > deadline:
                return taken, refused
            loading.store(batch, sender, may_wait)
        except WrongMomentError:
            return taken, refused
        except InvalidError as error:
            refused.append(str(error))
        except (OperationalError, InterfaceError):
            raise
        except Exception:
            logger.exception("A batch from %s could not be stored.", sender.name)
            refused.append("The server failed on a batch. Its log says why.")
    return len(offered), refused
