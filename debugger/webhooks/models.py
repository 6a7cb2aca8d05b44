"""The outbox. Triggers fill it, so an event commits with its cause, whichever process writes that."""

from django.contrib.postgres.functions import RandomUUID
from django.db import models
from django.db.models.functions import Now


class Subscription(models.Model):
    """One row at most. Without it the triggers add nothing."""

    renewed_at = models.DateTimeField()


class Event(models.Model):
    """It is deleted once it has been delivered, or given up."""

    id = models.UUIDField(primary_key=True, db_default=RandomUUID())
    type = models.TextField()
    run = models.JSONField(help_text="The run's row as it was, since it may change or go before this is sent.")
    approval = models.JSONField(null=True, help_text="The approval's row as it was.")
    created_at = models.DateTimeField(db_default=Now())
    failures = models.IntegerField(db_default=0)
    due_at = models.DateTimeField(db_default=Now(), db_index=True)
