"""Start forms that people have saved under a name."""

from __future__ import annotations

import uuid

from django.db import models
from django.db.models.functions import Now

from runs.fields import JSONText


class SavedInput(models.Model):
    """A row never changes: a replacement has a new id. So a form that began with one knows what its masks stand for."""

    FORMAT = 1

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    agent = models.TextField()
    name = models.TextField()
    format = models.IntegerField(help_text="The version of `input` and `options`.")
    title = models.TextField(help_text="The input in a line, so that a list need not read it.")
    input = JSONText(help_text="With its secrets sealed.")
    options = JSONText(help_text="The fields of `RunOptions`, with their secrets sealed.")
    schemas = models.TextField(help_text="A digest of the agent's schemas when it was saved.")
    saved_by = models.TextField()
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "name"], name="runs_savedinput_name")]
