"""Adds a fork's overrides, and to each call those that changed it."""

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

from runs.fields import JSONText

NONE = models.Value("[]", models.TextField())
OF_RUN = "Of a fork's model calls. Its parent's come first."
OF_CALL = "The places of the overrides that changed it."


class Migration(migrations.Migration):
    dependencies = [("runs", "0012_kinds_of_experiment")]

    operations = [
        migrations.AddField("run", "overrides", JSONText(db_default=NONE, default=list, help_text=OF_RUN)),
        migrations.AddField(
            "call", "overridden", ArrayField(models.IntegerField(), db_default=[], default=list, help_text=OF_CALL)
        ),
    ]
