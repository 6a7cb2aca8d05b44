"""The tables. Agent processes write to them with SQL, so every column that they skip has a database default.

A column that is said to hold a cell holds JSON text in the form of `runs.engine.values.cells`.
"""

from __future__ import annotations

import uuid

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from runs.engine.replay.choices import Choices
from runs.fields import JSONText


class Status(models.TextChoices):
    DRAFT = "draft"  # a fork whose edit is being checked; never shown
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    WAITING = "waiting"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"


ENDED = (Status.FINISHED, Status.FAILED, Status.CANCELLED)
_SESSION = models.Func(function="pg_backend_pid", output_field=models.IntegerField())


class Agent(models.Model):
    name = models.TextField(primary_key=True)
    kind = models.TextField()
    target = JSONText()
    error = models.TextField(null=True)
    warning = models.TextField(default="")
    label = models.TextField(default="")
    description = JSONText(default=dict)
    code = models.TextField(default="", help_text="A digest of the project's files that it loads.")
    is_loading = models.BooleanField(default=True)
    position = models.IntegerField(default=0)
    offered_by = ArrayField(models.IntegerField(), default=list, help_text="The keys of the workers that have it.")

    @property
    def problem(self) -> str | None:
        """Why it cannot be run now."""
        still = "It is still being imported. If that goes on, look for code at its top level that waits or loops."
        return self.error or (still if self.is_loading else None)


class Run(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    agent = models.TextField()
    kind = models.TextField()
    label = models.TextField(default="")
    code = models.TextField(default="", help_text="The agent's code digest when a process first took the run.")
    graphs = JSONText(default=dict, help_text="The graph as it ran, and its subgraphs by scope.")
    title = models.TextField()
    name = models.TextField(db_default="", default="", help_text="What a person has called it.")
    input = JSONText()
    context = JSONText()
    config = JSONText(default=dict)
    turns = JSONText(default=list, help_text="[the checkpoint before it, its input] for each later turn.")
    pending = JSONText(help_text='{"input": ...} until the first checkpoint of that turn is stored.')
    pasted = JSONText(default=dict, db_default={}, help_text="By name, the agent's secrets that people typed into it.")

    key = models.TextField(null=True, unique=True, help_text="The caller's own, so that a retry starts nothing.")
    approve = JSONText(default=dict, help_text="What to hold for a person: see runs.engine.approvals.policy.")
    required = ArrayField(models.TextField(), default=list, help_text="More names to hold, from --approve.")
    sandbox_from = models.IntegerField(null=True, help_text="The checkpoint after which generated code is sandboxed.")
    executor = models.TextField(db_default="", default="", help_text="The class of an agent's own executor, if any.")
    holdable = JSONText(default=None, help_text="The agent's tools and nodes, as a process of this run found them.")

    status = models.TextField(choices=Status)
    pause = models.BooleanField(default=False, help_text="Stop at the next checkpoint.")
    breakpoints = ArrayField(models.TextField(), default=list)
    break_when = models.TextField(db_default="", default="", help_text="CEL: it pauses where this turns true.")
    note = models.TextField(default="", help_text="Why it is paused, or queued again.")
    holder = models.TextField(null=True, help_text="The one process that may write to the run.")
    worker = models.IntegerField(null=True)
    stop_due = models.TextField(null=True, help_text="The note for a stop that it has reached and not yet made.")
    crashes = models.IntegerField(default=0, help_text="How often the step after `crashed_at` killed its process.")
    crashed_at = models.IntegerField(null=True)
    spent = models.FloatField(default=0, help_text="Seconds counted against the time limit.")

    family = models.UUIDField(db_index=True)
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="forks")
    trial = models.OneToOneField("Trial", models.SET_NULL, null=True, related_name="run")
    forked_at = models.IntegerField(null=True)
    forked_by = models.TextField(db_default="", default="")
    inherits = JSONText(default=list, help_text="[run, first, last] for the checkpoints that ancestors hold.")
    edit = models.TextField(default="")
    replay = JSONText(default=dict, help_text="How a fork answers its calls: see runs.engine.replay.choices.")
    departure = JSONText(default=None, help_text="Where a strict replay first left the recording.")
    journal = JSONText(default=list, help_text="Ancestors' calls that the steps around the fork point had finished.")
    store_view = JSONText(default=None, help_text="For a fork, the writes to the Store that it inherits.")
    store_seed = models.TextField(null=True, help_text="A cell: what the agent's code put in its Store on loading.")

    imported = models.JSONField(null=True, help_text="Its source, and what it lacks: see runs.engine.importing.")

    head = models.IntegerField(null=True)
    output = models.TextField(null=True, help_text="A cell.")
    outcome = models.TextField(default="")
    error = models.TextField(null=True)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    seconds = models.FloatField(default=0)

    is_deleted = models.BooleanField(default=False, help_text="Kept, unseen, while forks inherit from it.")
    created_at = models.DateTimeField(db_default=Now(), db_index=True)

    class Meta:
        indexes = [models.Index(fields=["status"], name="runs_run_status")]

    @property
    def origin(self) -> str:
        return "import" if self.imported else "fork" if self.parent_id else "original"

    @property
    def is_strict(self) -> bool:
        return Choices.of(self.replay).is_strict

    @property
    def is_sandboxed(self) -> bool:
        return self.sandbox_from is not None

    @property
    def has_ended(self) -> bool:
        return self.status in ENDED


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
    given = models.TextField(null=True, help_text="A cell: the call's id, and the state or context that the tool got.")
    stored = models.TextField(null=True, help_text="A cell: what it wrote to the Store.")
    is_whole = models.BooleanField(db_default=True, help_text="False if a part of the result could not be saved.")
    kind = models.TextField()
    name = models.TextField()
    gist = models.TextField()
    source = models.TextField()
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
    provider = models.TextField(db_default="", help_text="Where a model call went: see runs.engine.recording.usage.")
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


class Approval(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    checkpoint = models.IntegerField(help_text="The checkpoint that its step started from.")
    head = models.IntegerField(db_default=0, help_text="The run's newest checkpoint when it was asked.")
    step = models.TextField(db_default="")
    kind = models.TextField()
    tool = models.TextField(null=True, help_text="The name of the tool or the node.")
    task = models.TextField(db_default="", help_text="The task that asks. Empty if it did not call interrupt().")
    key = models.TextField(help_text="What it is bound to: within its task, or else the interrupt's id.")
    form = models.TextField(
        db_default="plain", help_text="The shape of the answer: see runs.engine.approvals.payloads."
    )
    inside = ArrayField(models.TextField(), db_default=[], help_text='"TASK KEY" of each tool call around it.')
    is_replayed = models.BooleanField(db_default=False, help_text="Decided as before, the recording answers.")
    position = models.IntegerField(db_default=0, help_text="Among the approvals that one interrupt asks for.")
    value = models.TextField(help_text="A cell.")
    schema = JSONText(help_text="Of the value if it can be edited, else of the answer.")
    allows = ArrayField(models.TextField(), db_default=["respond"], help_text="The decisions that it takes.")
    description = models.TextField(db_default="")
    reasoning = models.TextField(db_default="", help_text="What a model had said last.")
    blocks = models.BooleanField(db_default=False, help_text="A thread waits for it, and goes on when it is decided.")
    status = models.TextField(db_default="pending", help_text="pending, decided or withdrawn")
    decision = models.TextField(null=True)
    answer = JSONText(null=True)
    reason = models.TextField(db_default="")
    decided_by = models.TextField(db_default="")
    delivered = models.BooleanField(db_default=False)
    is_under_way = models.BooleanField(db_default=False, help_text="A process is running the node that it let go.")
    created_at = models.DateTimeField(db_default=Now())
    expires_at = models.DateTimeField(null=True)
    decided_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["created_at"], condition=models.Q(status="pending"), name="runs_approval_pending")
        ]

    @property
    def is_code(self) -> bool:
        return self.kind == "code" or self.tool == "python_interpreter"


class Decision(models.Model):
    """The audit trail. It refers to no other table, and a trigger refuses to change or remove a row."""

    approval = models.UUIDField(unique=True)
    run = models.UUIDField(db_index=True)
    agent = models.TextField()
    origin = models.TextField()
    checkpoint = models.IntegerField()
    kind = models.TextField()
    tool = models.TextField(null=True)
    asked = JSONText()
    asked_at = models.DateTimeField()
    who = models.TextField()
    decision = models.TextField()
    value = JSONText()
    reason = models.TextField()
    decided_at = models.DateTimeField()


class Experiment(models.Model):
    """Edited and unedited forks of one checkpoint, `size` of each."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    run = models.ForeignKey(Run, models.CASCADE, related_name="experiments")
    checkpoint = models.IntegerField()
    size = models.IntegerField()
    condition = models.TextField(help_text="The check, in CEL.")
    changes = JSONText(help_text="The fields of runs.actions.forking.Changes, for the edited forks.")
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


class Check(models.Model):
    """A question from a web process to an agent process. It lives until it is answered."""

    order = JSONText()
    answer = JSONText(null=True)
    created_at = models.DateTimeField(db_default=Now())


class Blob(models.Model):
    digest = models.TextField(primary_key=True, db_collation="C")
    data = models.BinaryField()
    session = models.IntegerField(db_default=_SESSION, help_text="It is kept while that database session lasts.")
    created_at = models.DateTimeField(db_default=Now())


class Pin(models.Model):
    """Blobs that an agent process found already stored. It never sends them again, so they last while it does."""

    digests = ArrayField(models.TextField())
    session = models.IntegerField(db_default=_SESSION)
    created_at = models.DateTimeField(db_default=Now())


class Sweep(models.Model):
    """A request to remove the blobs that nothing names: see runs.space.sweeping."""

    session = models.IntegerField(null=True, help_text="It is due once this database session has ended.")
    created_at = models.DateTimeField(db_default=Now())
