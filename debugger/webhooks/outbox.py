"""The chores that empty the outbox."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from datetime import timedelta

from django.db import DatabaseError, InterfaceError, connection, transaction
from django.db.models.functions import Now

from debugger.webhooks import bodies
from debugger.webhooks.models import Event, Subscription
from debugger.webhooks.receiver import Receiver

logger = logging.getLogger(__name__)

AT_ONCE = 4
LONGEST_WAIT = 600
GIVE_UP_AFTER = timedelta(hours=24)
RENEW_EVERY = 3
LAPSES_AFTER = timedelta(seconds=30)


def open_for(receiver: Receiver | None, base: str) -> list[Callable[[], None]]:
    """The chores of a web process. With a receiver, events are kept from this moment on."""
    tend = _renew if receiver else _drop_if_lapsed
    tend()

    def tend_subscription() -> None:
        time.sleep(RENEW_EVERY)
        tend()

    def send_webhooks() -> None:
        while receiver and _send_one(receiver, base):
            pass

    return [tend_subscription, *[send_webhooks] * (AT_ONCE if receiver else 0)]


def _renew() -> None:
    Subscription.objects.bulk_create(
        [Subscription(id=1, renewed_at=Now())],
        update_conflicts=True,
        update_fields=["renewed_at"],
        unique_fields=["id"],
    )


def _drop_if_lapsed() -> None:
    """Only a process with no webhook ends the subscription. While all are down, events wait for them."""
    if Subscription.objects.filter(renewed_at__lt=Now() - LAPSES_AFTER).delete()[0]:
        logger.warning("FORKPOINT_WEBHOOK_URL is no longer set, so no webhook is kept for what happens from now on.")
    if not Subscription.objects.exists():
        Event.objects.filter(created_at__lt=Now() - GIVE_UP_AFTER).delete()


@transaction.atomic
def _send_one(receiver: Receiver, base: str) -> bool:
    """The row stays locked meanwhile, so no other process sends it, and a killed one gives it up at once."""
    due = Event.objects.filter(due_at__lte=Now()).order_by("failures", "due_at").defer("run", "approval")
    event = due.select_for_update(skip_locked=True).first()
    if event is None:
        return False
    if problem := _attempt(event, receiver, base):
        _put_off(event, problem)
    else:
        event.delete()
    return True


def _attempt(event: Event, receiver: Receiver, base: str) -> str | None:
    try:
        return _post(receiver, _name(event), bodies.of(event, base))
    except (DatabaseError, InterfaceError):
        raise
    except Exception as error:  # one event that cannot be sent must not stay at the head of the queue
        return f"{type(error).__name__}: {error}"


def _post(receiver: Receiver, name: str, body: bytes) -> str | None:
    """Keeps the transaction in use meanwhile. PostgreSQL ends a silent one, so a suspended process gives the row up."""
    outcome: Future[str | None] = Future()

    def post() -> None:
        try:
            outcome.set_result(receiver.post(name, body))
        except Exception as error:
            outcome.set_exception(error)

    poster = threading.Thread(target=post, name="webhook", daemon=True)
    poster.start()
    poster.join(1)
    while poster.is_alive():
        with connection.cursor() as cursor:
            cursor.execute("select 1")
        poster.join(1)
    return outcome.result()


def _put_off(event: Event, problem: str) -> None:
    row = Event.objects.filter(pk=event.pk)
    if row.filter(created_at__lt=Now() - GIVE_UP_AFTER).delete()[0]:
        logger.error("Webhook %s (%s) is given up: %s.", _name(event), event.type, problem)
        return
    if not event.failures:
        logger.warning("Webhook %s (%s) failed, and will be tried again: %s.", _name(event), event.type, problem)
    row.update(failures=event.failures + 1, due_at=Now() + timedelta(seconds=min(2**event.failures, LONGEST_WAIT)))


def _name(event: Event) -> str:
    return f"msg_{event.id.hex}"
