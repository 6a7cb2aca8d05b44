import uuid

import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models

import runs.fields


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0007_replay"),
    ]

    operations = [
        migrations.AddField(
            model_name="call",
            name="cache_read_tokens",
            field=models.IntegerField(db_default=0, help_text="A part of input_tokens."),
        ),
        migrations.AddField(
            model_name="call",
            name="cache_write_tokens",
            field=models.IntegerField(db_default=0, help_text="A part of input_tokens."),
        ),
        migrations.AddField(
            model_name="call",
            name="provider",
            field=models.TextField(
                db_default="", help_text="Where a model call went: see runs.engine.recording.usage."
            ),
        ),
        migrations.CreateModel(
            name="Experiment",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("checkpoint", models.IntegerField()),
                ("size", models.IntegerField()),
                ("condition", models.TextField(help_text="The check, in CEL.")),
                (
                    "changes",
                    runs.fields.JSONText(help_text="The fields of runs.actions.forking.Changes, for the edited forks."),
                ),
                ("edit", models.TextField(default="", help_text="The edit in a few words, once a fork has it.")),
                (
                    "status",
                    models.TextField(
                        db_index=True, default="running", help_text="running, finished, failed or cancelled"
                    ),
                ),
                ("error", models.TextField(help_text="Why no more forks could be started.", null=True)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="experiments", to="runs.run"
                    ),
                ),
            ],
            options={
                "ordering": ["created_at"],
            },
        ),
        migrations.CreateModel(
            name="Trial",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("is_edited", models.BooleanField()),
                (
                    "outcome",
                    models.TextField(
                        help_text="Null, then started, then one of runs.experiments.results.OUTCOMES.", null=True
                    ),
                ),
                ("detail", models.TextField(default="")),
                (
                    "experiment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="trials", to="runs.experiment"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="trial",
            field=models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="run", to="runs.trial"
            ),
        ),
    ]
