"""What people were asked, and what they decided."""

from __future__ import annotations

import uuid
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from forkpoint.approvals.decisions import GUARD
from forkpoint.masking import sealed_text
from runs.fields import JSONText
from runs.models.runs import Run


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
    form = models.TextField(db_default="plain", help_text="The shape of the answer.")
    inside = ArrayField(models.TextField(), db_default=[], help_text='"TASK KEY" of each tool call around it.')
    is_replayed = models.BooleanField(db_default=False, help_text="Decided as before, the recording answers.")
    position = models.IntegerField(db_default=0, help_text="Among the approvals that one interrupt asks for.")
    value = models.TextField(help_text="A cell.")
    schema = JSONText(help_text="Of the value if it can be edited, else of the answer.")
    allows = ArrayField(models.TextField(), db_default=["respond"], help_text="The decisions that it takes.")
    nearest = models.BigIntegerField(null=True, help_text="The recorded call whose result the decision `reuse` takes.")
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
    def shown_answer(self) -> Any:
        return sealed_text.shown(self.answer)

    @property
    def shown_reason(self) -> str:
        return str(sealed_text.shown(self.reason))

    @property
    def is_code(self) -> bool:
        return self.kind == "code" or self.tool == "python_interpreter"

    @property
    def can_be_allowed(self) -> bool:
        return self.form == GUARD


class Decision(models.Model):
    """The audit trail. It refers to no other table, and a trigger refuses to change or remove a row."""

    approval = models.UUIDField(unique=True)
    run = models.UUIDField(db_index=True)
    agent = models.TextField()
    origin = models.TextField()
    checkpoint = models.IntegerField()
    kind = models.TextField()
    tool = models.TextField(null=True)
    request = models.TextField(db_default="", help_text="What the run was asked in that turn, with secrets masked.")
    description = models.TextField(db_default="")
    reasoning = models.TextField(db_default="")
    asked = JSONText()
    asked_at = models.DateTimeField()
    who = models.TextField()
    decision = models.TextField()
    value = JSONText()
    reason = models.TextField()
    decided_at = models.DateTimeField()
