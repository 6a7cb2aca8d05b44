"""Experiments, and the places of their forks."""

from __future__ import annotations

import uuid

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from forkpoint.store import checks
from runs.fields import JSONText
from runs.models.runs import Check, Run


class Experiment(models.Model):
    """Forks that are started, judged, cancelled and deleted together."""

    COMPARISON = "comparison"  # variants against a baseline, which is the first of `variants`
    BISECT = "bisect"  # unedited forks along one run
    TRY = "try"  # forks that each make one model call
    LINKED_KINDS = (COMPARISON, BISECT)  # those that a family's tree shows, each with its `link_template`

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    kind = models.TextField(default=COMPARISON)
    run = models.ForeignKey(Run, models.CASCADE, related_name="experiments", help_text="The first that it forks.")
    checkpoint = models.IntegerField()
    size = models.IntegerField(help_text="In a comparison, the forks of each variant from each run.")
    variants = JSONText(default=list, help_text="The `name` and the `changes` of each.")
    condition = JSONText(default=None, help_text="The check, if it has one.")
    takes_turns = models.BooleanField(default=False, help_text="Each fork is sent its parent's later turns.")
    details = JSONText(default=dict, help_text="What is particular to its kind.")
    edit = models.TextField(default="", help_text="What it changes, in a few words.")
    status = models.TextField(default="running", db_index=True, help_text="running, finished, failed or cancelled")
    error = models.TextField(null=True, help_text="Why no more forks could be started.")
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        ordering = ["created_at"]

    @property
    def link_template(self) -> str:
        return f"experiments/links/{self.kind}.html"

    @property
    def condition_text(self) -> str:
        return checks.text_of(self.condition or "")


class Trial(models.Model):
    """The place of one fork in an experiment. Its outcome stays, whatever is done to the fork later."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="trials")
    variant = models.IntegerField(default=0, help_text="Its position among the experiment's.")
    parent = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+", help_text="The run that it forks.")
    checkpoint = models.IntegerField(default=0)
    condition = JSONText(default=None, help_text="A check in place of the experiment's.")
    request = models.ForeignKey(
        Check, models.SET_NULL, null=True, related_name="+", help_text="The order that starts or judges its fork."
    )
    outcome = models.TextField(
        null=True, help_text="Null, then started, then one of runs.experiments.results.OUTCOMES."
    )
    detail = models.TextField(default="")
    warnings = ArrayField(models.TextField(), default=list, help_text="What may have hidden its variant's effect.")
    judged_by = JSONText(default=None, help_text="If a model gave the outcome: its name, its provider and its tokens.")
