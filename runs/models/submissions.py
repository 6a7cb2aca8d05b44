"""The forms that pages have sent, so that one which is sent again starts nothing."""

from __future__ import annotations

from django.db import models
from django.db.models.functions import Now

from runs.fields import JSONText


class Submission(models.Model):
    key = models.TextField(primary_key=True, help_text="A digest of who sent what, from which load of a page.")
    outcome = JSONText(default=None, help_text="The response's status and redirect, once there is one.")
    due_at = models.DateTimeField(db_default=Now(), db_index=True, help_text="After this, no outcome will come.")
