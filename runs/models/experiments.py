"""Experiments, and the places of their forks."""

from __future__ import annotations

import uuid

from django.db import models
from django.db.models.functions import Now

from runs.fields import JSONText
from runs.models.runs import Run


class Experiment(models.Model):
    """Edited and unedited forks of one checkpoint, `size` of each."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    run = models.ForeignKey(Run, models.CASCADE, related_name="experiments")
    checkpoint = models.IntegerField()
    size = models.IntegerField()
    condition = models.TextField(help_text="The check, in CEL.")
    changes = JSONText(help_text="What the edited forks change.")
    edit = models.TextField(default="", help_text="The edit in a few words, once a fork has it.")
    status = models.TextField(default="running", db_index=True, help_text="running, finished, failed or cancelled")
    error = models.TextField(null=True, help_text="Why no more forks could be started.")
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        ordering = ["created_at"]


class Trial(models.Model):
    """The place of one fork in an experiment. Its outcome stays, whatever is done to the fork later."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="trials")
    is_edited = models.BooleanField()
    outcome = models.TextField(
        null=True, help_text="Null, then started, then one of runs.experiments.results.OUTCOMES."
    )
    detail = models.TextField(default="")
