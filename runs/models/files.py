"""What runs did to files."""

from __future__ import annotations

from django.contrib.postgres.fields import ArrayField
from django.db import models

from runs.models.runs import Run


class FileChange(models.Model):
    """One change to one path of the working folder. `forkpoint.store.files` describes each field."""

    run = models.ForeignKey(Run, models.CASCADE, db_index=False, related_name="+")
    number = models.IntegerField()
    path = models.TextField()
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)
    is_append = models.BooleanField()
    is_begun = models.BooleanField()
    step = models.TextField()
    tasks = ArrayField(models.TextField())
    calls = ArrayField(models.BigIntegerField())
    new_bytes = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["run", "id"], name="runs_filechange_run")]
