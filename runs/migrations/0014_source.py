"""Gives a run the source that it loaded, and a fork the recorded code that it runs."""

from django.db import migrations, models

import runs.fields


class Migration(migrations.Migration):
    dependencies = [("runs", "0013_overrides")]

    operations = [
        migrations.AddField(
            "run",
            "sources",
            runs.fields.JSONText(db_default=[], default=list, help_text="Each `SourceSpan` of its own steps."),
        ),
        migrations.AddField(
            "run",
            "recorded_code",
            models.TextField(null=True, help_text="A cell: the files that a fork runs in the place of today's."),
        ),
    ]
