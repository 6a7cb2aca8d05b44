"""What a run did, step by step."""

from __future__ import annotations

import uuid

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from runs.fields import JSONText
from runs.models.runs import Run


class Checkpoint(models.Model):
    """A timeline row: a checkpoint, and the step that led to it."""

    run = models.ForeignKey(Run, models.CASCADE, db_index=False, related_name="+")
    number = models.IntegerField()
    namespace = models.TextField()
    checkpoint_id = models.TextField()
    kind = models.TextField()
    scope = ArrayField(models.TextField())
    enclosing = ArrayField(models.TextField(), help_text="The namespaces around this one.")
    ran = ArrayField(models.TextField())
    next = ArrayField(models.TextField())
    state = models.TextField(help_text="A cell.")
    before = models.TextField(null=True, help_text="A cell: the state that the step started from.")
    unedited = models.TextField(null=True, help_text="A cell: at a fork point, the state that the step left.")
    sends = models.TextField(null=True, help_text="A cell: the pending Sends.")
    lost = JSONText()
    step = models.TextField(help_text="The id of the checkpoint that the step started from.")
    recorded_by = models.UUIDField(help_text="The run that has the step's calls and logs.")
    gist = models.TextField()
    seconds = models.FloatField(null=True)
    store_mark = models.BigIntegerField(null=True, help_text="The last write to the Store before it.")
    is_imported = models.BooleanField(db_default=False, help_text="Its step ran elsewhere, and was not recorded.")
    drawn = ArrayField(models.BigIntegerField(), null=True, help_text="In a fork, the ends of the step's new uuids.")
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="runs_checkpoint_number")]
        indexes = [models.Index(fields=["run", "step"], name="runs_checkpoint_step")]


class Note(models.Model):
    """What a person wrote about a checkpoint. In a fork, an empty one hides the note that it would inherit."""

    run = models.ForeignKey(Run, models.CASCADE, db_index=False, related_name="+")
    number = models.IntegerField()
    text = models.TextField()
    author = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="runs_note_number")]


class Call(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, db_index=False, related_name="+")
    checkpoint = models.IntegerField(help_text="The checkpoint that its step started from.")
    head = models.IntegerField(help_text="The run's newest checkpoint when it began.")
    step = models.TextField()
    task = models.TextField()
    node = models.TextField()
    key = models.TextField()
    match = models.TextField(db_default="", help_text="A digest of what it asked, the same for an identical call.")
    path = models.TextField(db_default="", help_text="Of its task among the others, the same in any run.")
    original = models.BigIntegerField(null=True, help_text="The call whose result it was given.")
    within = models.BigIntegerField(null=True, help_text="The tool call that made it.")
    code = models.TextField(db_default="", help_text="A digest of the tool's code.")
    given = models.TextField(null=True, help_text="A cell: the call's id, and the text that the tool closes over.")
    overridden = ArrayField(
        models.IntegerField(), db_default=[], default=list, help_text="The places of the overrides that changed it."
    )
    reads = models.TextField(null=True, help_text="A cell: what the tool read. Null in 0.1.0's data.")
    writes = models.TextField(null=True, help_text="A cell: what it wrote straight to the graph's channels.")
    ran_graph = models.BooleanField(null=True, help_text="It ran a graph or an agent. Null in 0.1.0's data.")
    only_delegated = models.BooleanField(db_default=False, help_text="Besides that, it was seen to have no effect.")
    stored = models.TextField(null=True, help_text="A cell: what it wrote to the Store.")
    is_whole = models.BooleanField(db_default=True, help_text="False if a part of the result could not be saved.")
    kind = models.TextField()
    name = models.TextField()
    gist = models.TextField()
    source = models.TextField(help_text="live, cached, recorded or stub")
    status = models.TextField(help_text="running, finished, failed or stopped")
    request = models.TextField(help_text="A cell.")
    result = models.TextField(null=True, help_text="A cell.")
    raised = models.TextField(null=True, help_text="A cell: the exception.")
    changed = models.TextField(null=True, help_text="A cell: the arguments that the tool changed in place.")
    error = models.TextField(db_default="")
    partial = models.TextField(db_default="", help_text="What has streamed so far.")
    input_tokens = models.IntegerField(null=True)
    output_tokens = models.IntegerField(null=True)
    cache_read_tokens = models.IntegerField(db_default=0, help_text="A part of input_tokens.")
    cache_write_tokens = models.IntegerField(db_default=0, help_text="A part of input_tokens.")
    token_details = models.JSONField(null=True, help_text="Other parts with their own price, by genai-prices' names.")
    provider = models.TextField(db_default="", help_text="Where a model call went.")
    seconds = models.FloatField(null=True)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [models.Index(fields=["run", "step"], name="runs_call_step")]


class Log(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, db_index=False, related_name="+")
    step = models.TextField()
    node = models.TextField()
    kind = models.TextField(help_text="output, traceback or note")
    text = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["run", "step"], name="runs_log_step")]


class StoreWrite(models.Model):
    """One write to a LangGraph Store. They are never changed, so a Store can be read as of any checkpoint."""

    owner = models.TextField(help_text='"agent NAME" for the Store that new runs share, or a fork\'s id.')
    run = models.UUIDField(db_index=True)
    task = models.TextField()
    place = models.TextField(help_text="JSON: the namespace and the key.")
    value = models.TextField(null=True, help_text="A cell, or null for a deletion.")
    index = models.TextField(help_text="JSON: the fields to embed.")
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [models.Index(fields=["owner", "id"], name="runs_storewrite_owner")]

    @staticmethod
    def copied_from(run: object) -> uuid.UUID:
        """Stands for `run` in the writes that a file brought, and that are not a loaded run's own."""
        return uuid.uuid5(uuid.UUID(str(run)), "copy")
