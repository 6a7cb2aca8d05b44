"""Runs, and the agents that they are of."""

from __future__ import annotations

import uuid
from typing import Literal

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from forkpoint.store import store_views
from forkpoint.store.run_options import ReplayOptions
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


NOT_RELOADED = "This page shows the agent as it was before your last edit. A new run has today's code."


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

    @property
    def is_recorded(self) -> bool:
        """Nobody serves it: only a fork of a recorded run builds it."""
        return bool(self.target.get("is_recorded"))

    @property
    def is_out_of_date(self) -> bool:
        return self.warning.startswith(NOT_RELOADED)

    @property
    def allowed_tools(self) -> models.QuerySet[AllowedTool]:
        return AllowedTool.objects.filter(agent=self.name).order_by("tool")


class AllowedTool(models.Model):
    """A tool that an agent's guarded forks run without asking."""

    agent = models.TextField()
    tool = models.TextField()
    allowed_by = models.TextField()
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "tool"], name="runs_allowedtool_name")]


class Run(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    agent = models.TextField()
    kind = models.TextField()
    label = models.TextField(default="")
    code = models.TextField(default="", help_text="The agent's code digest when a process first took the run.")
    graphs = JSONText(default=dict, help_text="The graph as it ran, and its subgraphs by scope.")
    title = models.TextField()
    name = models.TextField(db_default="", default="", help_text="What a person has called it.")
    input = models.TextField(help_text="A cell: the first turn's input.")
    context = JSONText()
    config = JSONText(default=dict)
    turns = models.TextField(default='["list",[]]', help_text="A cell: each later turn as [checkpoint before, input].")
    pending = models.TextField(null=True, help_text="A cell: a turn's input, until its first checkpoint is stored.")
    secret_choices = models.JSONField(default=dict, db_default={}, help_text="What a fork uses for a missing secret.")

    key = models.TextField(null=True, unique=True, help_text="The caller's own, so that a retry starts nothing.")
    approve = JSONText(default=dict, help_text="What to hold for a person.")
    required = ArrayField(models.TextField(), default=list, help_text="More names to hold, from --approve.")
    sandbox_from = models.IntegerField(null=True, help_text="The checkpoint after which generated code is sandboxed.")
    sandbox_kind = models.TextField(db_default="monty", default="monty", help_text="Or os, if it is sandboxed.")
    given_paths = ArrayField(models.TextField(), db_default=[], default=list, help_text="What an os sandbox may read.")
    executor = models.TextField(db_default="", default="", help_text="The class of an agent's own executor, if any.")
    sees_world = models.BooleanField(
        db_default=True, default=True, help_text="False if it began before requests and commands were recorded."
    )
    sees_direct_calls = models.BooleanField(
        db_default=True, default=True, help_text="False if its family began before `tool.func()` was a call."
    )
    stream_tokens = models.BooleanField(null=True, help_text="Null leaves it to FORKPOINT_STREAM_TOKENS.")
    warnings = ArrayField(models.TextField(), db_default=[], default=list, help_text="What its process noticed.")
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
    replay = JSONText(default=dict, help_text="How a fork answers its calls.")
    overrides = JSONText(
        default=list,
        db_default=models.Value("[]", models.TextField()),
        help_text="Of a fork's model calls. Its parent's come first.",
    )
    departure = JSONText(default=None, help_text="Where a strict replay first left the recording.")
    journal = JSONText(default=list, help_text="Ancestors' calls that the steps around the fork point had finished.")
    store_view = JSONText(default=None, help_text="For a fork, the writes to the Store that it inherits.")
    store_seed = models.TextField(null=True, help_text="A cell: what the agent's code put in its Store on loading.")
    kept_answers = models.TextField(null=True, help_text="A cell: what the agent was told outside its calls.")

    loaded_at = models.DateTimeField(null=True, help_text="When it came from a file.")
    is_trusted = models.BooleanField(db_default=True, default=True, help_text="Whether its pickles may be restored.")
    imported = models.JSONField(null=True, help_text="Its source, and what it lacks.")
    recorded = models.JSONField(
        null=True, help_text="If the user's own program ran it: which, and its thread and tags."
    )
    recipe = models.TextField(null=True, help_text="A cell: how a fork builds the agent that such a program had.")
    sources = JSONText(db_default=[], default=list, help_text="Each `SourceSpan` of its own steps.")
    recorded_code = models.TextField(null=True, help_text="A cell: the files that a fork runs in the place of today's.")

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
    def is_from_elsewhere(self) -> bool:
        """Whether a program recorded it, or a file brought it. No worker ever takes such a run: only its forks."""
        return self.recorded is not None or self.loaded_at is not None

    @property
    def is_cut_short(self) -> bool:
        return bool(self.recorded and self.recorded.get("cut_short")) and self.status == Status.CANCELLED

    @property
    def store_owner(self) -> str:
        return store_views.owner_of(self.agent, self.id, self.parent_id is not None or self.store_view is not None)

    @property
    def is_strict(self) -> bool:
        return ReplayOptions.of(self.replay).is_strict

    @property
    def is_sandboxed(self) -> bool:
        return self.sandbox_from is not None

    @property
    def sandbox(self) -> bool | Literal["os"]:
        """As a new run asks for it. True is Monty."""
        return "os" if self.is_sandboxed and self.sandbox_kind == "os" else self.is_sandboxed

    @property
    def with_ancestors(self) -> list[uuid.UUID]:
        """Its id, and those of the runs whose checkpoints it inherits."""
        return [self.id, *(uuid.UUID(holder) for holder, _, _ in self.inherits)]

    @property
    def has_ended(self) -> bool:
        return self.status in ENDED


class Check(models.Model):
    """A question from a web process to an agent process. It lives until it is answered."""

    order = JSONText()
    answer = JSONText(null=True)
    created_at = models.DateTimeField(db_default=Now())
