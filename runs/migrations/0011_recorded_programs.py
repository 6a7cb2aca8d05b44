import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models

import runs.fields


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0010_run_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="recipe",
            field=models.TextField(help_text="A cell: how a fork builds the agent that such a program had.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="recorded",
            field=models.JSONField(
                help_text="If the user's own program ran it: which, and its thread and tags.", null=True
            ),
        ),
        migrations.CreateModel(
            name="Recording",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                (
                    "state",
                    models.TextField(
                        choices=[("open", "Open"), ("silent", "Silent"), ("over", "Over")], default="open"
                    ),
                ),
                ("sequence", models.IntegerField(default=0, help_text="Of the last batch that was stored.")),
                ("is_remote", models.BooleanField()),
                ("sender", models.TextField(help_text="Its process's folder in a spool, or whoever sends it.")),
                ("heard_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("problem", models.TextField(default="", help_text="Why its first batch could not be stored.")),
                (
                    "name",
                    models.TextField(default="", help_text="What the program called the run: the name of its test."),
                ),
                ("about", models.JSONField(help_text="As in Run.recorded.", null=True)),
                ("config", runs.fields.JSONText(default=dict)),
                ("context", runs.fields.JSONText(default=None)),
                ("recipe", models.TextField(help_text="A cell.", null=True)),
                ("position", models.IntegerField(default=0, help_text="Among its run's recordings.")),
                (
                    "first",
                    models.IntegerField(default=0, help_text="The run's number for the first checkpoint that it adds."),
                ),
                ("rows", models.IntegerField(default=0, help_text="How many timeline rows it has sent.")),
                (
                    "kept",
                    runs.fields.JSONText(
                        default=list, help_text="[its number, the run's] for each row that the run had already."
                    ),
                ),
                (
                    "born",
                    runs.fields.JSONText(
                        default=dict, help_text="The run's `born` for its own, where a graph was resumed."
                    ),
                ),
                (
                    "calls",
                    runs.fields.JSONText(
                        default=dict, help_text="The stored id of each of its calls, while it is open."
                    ),
                ),
                ("seconds", models.FloatField(default=0)),
                (
                    "last_checkpoint",
                    models.TextField(help_text="The top-level one from which another can join the run.", null=True),
                ),
                (
                    "turn_first",
                    models.IntegerField(default=0, help_text="The first checkpoint of its turn, which it may resume."),
                ),
                (
                    "store_block",
                    models.BigIntegerField(help_text="Where the ids of that turn's Store writes begin.", null=True),
                ),
                (
                    "store_before",
                    models.IntegerField(default=0, help_text="How many of them earlier recordings have used."),
                ),
                ("store_count", models.IntegerField(default=0)),
                ("store_mark", models.BigIntegerField(help_text="The last write of the turns before.", null=True)),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="recordings",
                        to="runs.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SentBlobs",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digests", runs.fields.JSONText()),
                (
                    "recording",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.recording"
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="recording",
            index=models.Index(fields=["last_checkpoint"], name="runs_recording_last"),
        ),
        migrations.AddIndex(
            model_name="recording",
            index=models.Index(
                condition=models.Q(("state__in", ("open", "silent"))), fields=["sender"], name="runs_recording_open"
            ),
        ),
    ]
