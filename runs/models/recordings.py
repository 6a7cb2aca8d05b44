"""What the loader of spools has to remember: see `runs.spool`."""

from __future__ import annotations

from django.db import models
from django.db.models.functions import Now

from runs.fields import JSONText
from runs.models.runs import Run


class Recording(models.Model):
    """One top-level call that a program recorded. The row outlives its run, so that no batch is loaded twice."""

    class State(models.TextChoices):
        OPEN = "open"
        SILENT = "silent"  # shown as cut short, until its sender comes back
        OVER = "over"

    id = models.UUIDField(primary_key=True)
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="recordings")
    state = models.TextField(choices=State, default=State.OPEN)
    sequence = models.IntegerField(default=0, help_text="Of the last batch that was stored.")
    is_remote = models.BooleanField()
    sender = models.TextField(help_text="Its process's folder in a spool, or whoever sends it.")
    heard_at = models.DateTimeField(db_default=Now())
    problem = models.TextField(default="", help_text="Why its first batch could not be stored.")

    name = models.TextField(default="", help_text="What the program called the run: the name of its test.")
    about = models.JSONField(null=True, help_text="As in Run.recorded.")
    config = JSONText(default=dict)
    context = JSONText(default=None)
    recipe = models.TextField(null=True, help_text="A cell.")

    position = models.IntegerField(default=0, help_text="Among its run's recordings.")
    first = models.IntegerField(default=0, help_text="The run's number for the first checkpoint that it adds.")
    rows = models.IntegerField(default=0, help_text="How many timeline rows it has sent.")
    kept = JSONText(default=list, help_text="[its number, the run's] for each row that the run had already.")
    born = JSONText(default=dict, help_text="The run's `born` for its own, where a graph was resumed.")
    calls = JSONText(default=dict, help_text="The stored id of each of its calls, while it is open.")
    seconds = models.FloatField(default=0)
    last_checkpoint = models.TextField(null=True, help_text="The top-level one from which another can join the run.")

    turn_first = models.IntegerField(default=0, help_text="The first checkpoint of its turn, which it may resume.")
    store_block = models.BigIntegerField(null=True, help_text="Where the ids of that turn's Store writes begin.")
    store_before = models.IntegerField(default=0, help_text="How many of them earlier recordings have used.")
    store_count = models.IntegerField(default=0)
    store_mark = models.BigIntegerField(null=True, help_text="The last write of the turns before.")

    class Meta:
        indexes = [
            models.Index(fields=["last_checkpoint"], name="runs_recording_last"),
            models.Index(
                fields=["sender"], condition=models.Q(state__in=("open", "silent")), name="runs_recording_open"
            ),
        ]


class SentBlobs(models.Model):
    """Names a batch's blobs until its recording is over, so that no sweep removes one that a later batch needs."""

    recording = models.ForeignKey(Recording, models.CASCADE, related_name="+")
    digests = JSONText()
