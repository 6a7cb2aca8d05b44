"""Tells the two kinds of sandbox apart, and keeps the paths that a run was given."""

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0015_saved_inputs")]

    operations = [
        migrations.AddField(
            "run",
            "sandbox_kind",
            models.TextField(db_default="monty", default="monty", help_text="Or os, if it is sandboxed."),
        ),
        migrations.AddField(
            "run",
            "given_paths",
            ArrayField(models.TextField(), db_default=[], default=list, help_text="What an os sandbox may read."),
        ),
    ]
