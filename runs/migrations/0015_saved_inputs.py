"""Keeps start forms under a name."""

import uuid

from django.db import migrations, models
from django.db.models.functions import Now

import runs.fields


class Migration(migrations.Migration):
    dependencies = [("runs", "0014_source")]

    operations = [
        migrations.CreateModel(
            "SavedInput",
            [
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("agent", models.TextField()),
                ("name", models.TextField()),
                ("format", models.IntegerField(help_text="The version of `input` and `options`.")),
                ("title", models.TextField(help_text="The input in a line, so that a list need not read it.")),
                ("input", runs.fields.JSONText(help_text="With its secrets sealed.")),
                ("options", runs.fields.JSONText(help_text="The fields of `RunOptions`, with their secrets sealed.")),
                ("schemas", models.TextField(help_text="A digest of the agent's schemas when it was saved.")),
                ("saved_by", models.TextField()),
                ("created_at", models.DateTimeField(db_default=Now())),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("agent", "name"), name="runs_savedinput_name")]},
        )
    ]
