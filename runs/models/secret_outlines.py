"""What lets a web process recognise the secrets that only a worker has."""

from __future__ import annotations

from django.db import models
from django.db.models.functions import Now


class SecretOutline(models.Model):
    agent = models.TextField(help_text="Empty for a secret of the worker's own environment, which any agent may get.")
    name = models.TextField()
    sealed = models.TextField(help_text="Encrypted, and without the value: see `forkpoint.masking.outlines`.")
    published_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "sealed"], name="runs_secretoutline_once")]
