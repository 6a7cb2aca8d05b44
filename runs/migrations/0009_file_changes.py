"""Adds the table of what runs do to files."""

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0008_sees_world")]

    operations = [
        migrations.CreateModel(
            name="FileChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("run", models.ForeignKey("runs.run", models.CASCADE, db_index=False, related_name="+")),
                ("number", models.IntegerField()),
                ("path", models.TextField()),
                ("before", models.JSONField(null=True)),
                ("after", models.JSONField(null=True)),
                ("is_append", models.BooleanField()),
                ("is_begun", models.BooleanField()),
                ("step", models.TextField()),
                ("tasks", ArrayField(models.TextField())),
                ("calls", ArrayField(models.BigIntegerField())),
                ("new_bytes", models.BigIntegerField()),
            ],
            options={"indexes": [models.Index(fields=["run", "id"], name="runs_filechange_run")]},
        ),
    ]
