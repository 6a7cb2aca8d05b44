"""The bytes that cells name, and what keeps them."""

from __future__ import annotations

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

_SESSION = models.Func(function="pg_backend_pid", output_field=models.IntegerField())


class Blob(models.Model):
    digest = models.TextField(primary_key=True, db_collation="C")
    data = models.BinaryField()
    session = models.IntegerField(db_default=_SESSION, help_text="It is kept while that database session lasts.")
    created_at = models.DateTimeField(db_default=Now())


class Pin(models.Model):
    """Blobs that a process counts on though no row may name them yet. They last while its session does."""

    digests = ArrayField(models.TextField())
    session = models.IntegerField(db_default=_SESSION)
    created_at = models.DateTimeField(db_default=Now())


class Sweep(models.Model):
    """A request to remove the blobs that nothing names: see runs.cleanup.unused_blobs."""

    session = models.IntegerField(null=True, help_text="It is due once this database session has ended.")
    created_at = models.DateTimeField(db_default=Now())
