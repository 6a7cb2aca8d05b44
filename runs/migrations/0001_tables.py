import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models

import runs.fields

APPEND_ONLY = """
create function runs_refuse_change() returns trigger language plpgsql as
$$ begin raise exception 'The audit trail cannot be changed.'; end $$;
create trigger runs_decision_append_only before update or delete or truncate on runs_decision
for each statement execute function runs_refuse_change();
"""


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Agent",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("kind", models.TextField()),
                ("target", runs.fields.JSONText()),
                ("error", models.TextField(null=True)),
                ("warning", models.TextField(default="")),
                ("label", models.TextField(default="")),
                ("description", runs.fields.JSONText(default=dict)),
                ("code", models.TextField(default="", help_text="A digest of the project's files that it loads.")),
                ("is_loading", models.BooleanField(default=True)),
                ("position", models.IntegerField(default=0)),
                (
                    "offered_by",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(),
                        default=list,
                        help_text="The keys of the workers that have it.",
                        size=None,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Blob",
            fields=[
                ("digest", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("data", models.BinaryField()),
                (
                    "session",
                    models.IntegerField(
                        db_default=models.Func(function="pg_backend_pid", output_field=models.IntegerField()),
                        help_text="It is kept while that database session lasts.",
                    ),
                ),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name="Check",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("order", runs.fields.JSONText()),
                ("answer", runs.fields.JSONText(null=True)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("approval", models.UUIDField(unique=True)),
                ("run", models.UUIDField(db_index=True)),
                ("agent", models.TextField()),
                ("origin", models.TextField()),
                ("checkpoint", models.IntegerField()),
                ("kind", models.TextField()),
                ("tool", models.TextField(null=True)),
                ("asked", runs.fields.JSONText()),
                ("asked_at", models.DateTimeField()),
                ("who", models.TextField()),
                ("decision", models.TextField()),
                ("value", runs.fields.JSONText()),
                ("reason", models.TextField()),
                ("decided_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Pin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digests", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                (
                    "session",
                    models.IntegerField(
                        db_default=models.Func(function="pg_backend_pid", output_field=models.IntegerField())
                    ),
                ),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name="Sweep",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "session",
                    models.IntegerField(help_text="It is due once this database session has ended.", null=True),
                ),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("agent", models.TextField()),
                ("kind", models.TextField()),
                ("label", models.TextField(default="")),
                (
                    "code",
                    models.TextField(
                        default="", help_text="The agent's code digest when a process first took the run."
                    ),
                ),
                (
                    "graphs",
                    runs.fields.JSONText(default=dict, help_text="The graph as it ran, and its subgraphs by scope."),
                ),
                ("title", models.TextField()),
                ("name", models.TextField(db_default="", default="", help_text="What a person has called it.")),
                ("input", runs.fields.JSONText()),
                ("context", runs.fields.JSONText()),
                ("config", runs.fields.JSONText(default=dict)),
                (
                    "turns",
                    runs.fields.JSONText(
                        default=list, help_text="[the checkpoint before it, its input] for each later turn."
                    ),
                ),
                (
                    "pending",
                    runs.fields.JSONText(help_text='{"input": ...} until the first checkpoint of that turn is stored.'),
                ),
                (
                    "pasted",
                    runs.fields.JSONText(
                        db_default={}, default=dict, help_text="By name, the agent's secrets that people typed into it."
                    ),
                ),
                (
                    "key",
                    models.TextField(
                        help_text="The caller's own, so that a retry starts nothing.", null=True, unique=True
                    ),
                ),
                (
                    "approve",
                    runs.fields.JSONText(
                        default=dict, help_text="What to hold for a person: see runs.engine.approvals.policy."
                    ),
                ),
                (
                    "required",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=list,
                        help_text="More names to hold, from --approve.",
                        size=None,
                    ),
                ),
                (
                    "sandbox_from",
                    models.IntegerField(help_text="The checkpoint after which generated code is sandboxed.", null=True),
                ),
                (
                    "executor",
                    models.TextField(
                        db_default="", default="", help_text="The class of an agent's own executor, if any."
                    ),
                ),
                (
                    "holdable",
                    runs.fields.JSONText(
                        default=None, help_text="The agent's tools and nodes, as a process of this run found them."
                    ),
                ),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("draft", "Draft"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("paused", "Paused"),
                            ("waiting", "Waiting"),
                            ("finished", "Finished"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ]
                    ),
                ),
                ("pause", models.BooleanField(default=False, help_text="Stop at the next checkpoint.")),
                (
                    "breakpoints",
                    django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None),
                ),
                (
                    "break_when",
                    models.TextField(db_default="", default="", help_text="CEL: it pauses where this turns true."),
                ),
                ("note", models.TextField(default="", help_text="Why it is paused, or queued again.")),
                ("holder", models.TextField(help_text="The one process that may write to the run.", null=True)),
                ("worker", models.IntegerField(null=True)),
                (
                    "stop_due",
                    models.TextField(help_text="The note for a stop that it has reached and not yet made.", null=True),
                ),
                (
                    "crashes",
                    models.IntegerField(
                        default=0, help_text="How often the step after `crashed_at` killed its process."
                    ),
                ),
                ("crashed_at", models.IntegerField(null=True)),
                ("spent", models.FloatField(default=0, help_text="Seconds counted against the time limit.")),
                ("family", models.UUIDField(db_index=True)),
                ("forked_at", models.IntegerField(null=True)),
                ("forked_by", models.TextField(db_default="", default="")),
                (
                    "inherits",
                    runs.fields.JSONText(
                        default=list, help_text="[run, first, last] for the checkpoints that ancestors hold."
                    ),
                ),
                ("edit", models.TextField(default="")),
                (
                    "replay",
                    runs.fields.JSONText(
                        default=dict, help_text="How a fork answers its calls: see runs.engine.replay.choices."
                    ),
                ),
                (
                    "departure",
                    runs.fields.JSONText(default=None, help_text="Where a strict replay first left the recording."),
                ),
                (
                    "journal",
                    runs.fields.JSONText(
                        default=list, help_text="Ancestors' calls that the steps around the fork point had finished."
                    ),
                ),
                (
                    "store_view",
                    runs.fields.JSONText(
                        default=None, help_text="For a fork, the writes to the Store that it inherits."
                    ),
                ),
                (
                    "store_seed",
                    models.TextField(help_text="A cell: what the agent's code put in its Store on loading.", null=True),
                ),
                (
                    "imported",
                    models.JSONField(help_text="Its source, and what it lacks: see runs.engine.importing.", null=True),
                ),
                ("head", models.IntegerField(null=True)),
                ("output", models.TextField(help_text="A cell.", null=True)),
                ("outcome", models.TextField(default="")),
                ("error", models.TextField(null=True)),
                ("input_tokens", models.BigIntegerField(default=0)),
                ("output_tokens", models.BigIntegerField(default=0)),
                ("seconds", models.FloatField(default=0)),
                (
                    "is_deleted",
                    models.BooleanField(default=False, help_text="Kept, unseen, while forks inherit from it."),
                ),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), db_index=True),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="forks", to="runs.run"
                    ),
                ),
            ],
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
            name="StoreWrite",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "owner",
                    models.TextField(help_text='"agent NAME" for the Store that new runs share, or a fork\'s id.'),
                ),
                ("run", models.UUIDField(db_index=True)),
                ("task", models.TextField()),
                ("place", models.TextField(help_text="JSON: the namespace and the key.")),
                ("value", models.TextField(help_text="A cell, or null for a deletion.", null=True)),
                ("index", models.TextField(help_text="JSON: the fields to embed.")),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
            options={
                "indexes": [models.Index(fields=["owner", "id"], name="runs_storewrite_owner")],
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
        migrations.CreateModel(
            name="Note",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("text", models.TextField()),
                ("author", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("run", "number"), name="runs_note_number")],
            },
        ),
        migrations.CreateModel(
            name="Log",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("step", models.TextField()),
                ("node", models.TextField()),
                ("kind", models.TextField(help_text="output, traceback or note")),
                ("text", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["run", "step"], name="runs_log_step")],
            },
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("namespace", models.TextField()),
                ("checkpoint_id", models.TextField()),
                ("kind", models.TextField()),
                ("scope", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                (
                    "enclosing",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), help_text="The namespaces around this one.", size=None
                    ),
                ),
                ("ran", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("next", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("state", models.TextField(help_text="A cell.")),
                ("before", models.TextField(help_text="A cell: the state that the step started from.", null=True)),
                (
                    "unedited",
                    models.TextField(help_text="A cell: at a fork point, the state that the step left.", null=True),
                ),
                ("sends", models.TextField(help_text="A cell: the pending Sends.", null=True)),
                ("lost", runs.fields.JSONText()),
                ("step", models.TextField(help_text="The id of the checkpoint that the step started from.")),
                ("recorded_by", models.UUIDField(help_text="The run that has the step's calls and logs.")),
                ("gist", models.TextField()),
                ("seconds", models.FloatField(null=True)),
                ("store_mark", models.BigIntegerField(help_text="The last write to the Store before it.", null=True)),
                (
                    "is_imported",
                    models.BooleanField(db_default=False, help_text="Its step ran elsewhere, and was not recorded."),
                ),
                (
                    "drawn",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(),
                        help_text="In a fork, the ends of the step's new uuids.",
                        null=True,
                        size=None,
                    ),
                ),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["run", "step"], name="runs_checkpoint_step")],
                "constraints": [models.UniqueConstraint(fields=("run", "number"), name="runs_checkpoint_number")],
            },
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("checkpoint", models.IntegerField(help_text="The checkpoint that its step started from.")),
                ("head", models.IntegerField(help_text="The run's newest checkpoint when it began.")),
                ("step", models.TextField()),
                ("task", models.TextField()),
                ("node", models.TextField()),
                ("key", models.TextField()),
                (
                    "match",
                    models.TextField(
                        db_default="", help_text="A digest of what it asked, the same for an identical call."
                    ),
                ),
                (
                    "path",
                    models.TextField(db_default="", help_text="Of its task among the others, the same in any run."),
                ),
                ("original", models.BigIntegerField(help_text="The call whose result it was given.", null=True)),
                ("within", models.BigIntegerField(help_text="The tool call that made it.", null=True)),
                ("code", models.TextField(db_default="", help_text="A digest of the tool's code.")),
                (
                    "given",
                    models.TextField(
                        help_text="A cell: the call's id, and the state or context that the tool got.", null=True
                    ),
                ),
                ("stored", models.TextField(help_text="A cell: what it wrote to the Store.", null=True)),
                (
                    "is_whole",
                    models.BooleanField(db_default=True, help_text="False if a part of the result could not be saved."),
                ),
                ("kind", models.TextField()),
                ("name", models.TextField()),
                ("gist", models.TextField()),
                ("source", models.TextField()),
                ("status", models.TextField(help_text="running, finished, failed or stopped")),
                ("request", models.TextField(help_text="A cell.")),
                ("result", models.TextField(help_text="A cell.", null=True)),
                ("raised", models.TextField(help_text="A cell: the exception.", null=True)),
                (
                    "changed",
                    models.TextField(help_text="A cell: the arguments that the tool changed in place.", null=True),
                ),
                ("error", models.TextField(db_default="")),
                ("partial", models.TextField(db_default="", help_text="What has streamed so far.")),
                ("input_tokens", models.IntegerField(null=True)),
                ("output_tokens", models.IntegerField(null=True)),
                ("cache_read_tokens", models.IntegerField(db_default=0, help_text="A part of input_tokens.")),
                ("cache_write_tokens", models.IntegerField(db_default=0, help_text="A part of input_tokens.")),
                (
                    "provider",
                    models.TextField(
                        db_default="", help_text="Where a model call went: see runs.engine.recording.usage."
                    ),
                ),
                ("seconds", models.FloatField(null=True)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["run", "step"], name="runs_call_step")],
            },
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("checkpoint", models.IntegerField(help_text="The checkpoint that its step started from.")),
                ("head", models.IntegerField(db_default=0, help_text="The run's newest checkpoint when it was asked.")),
                ("step", models.TextField(db_default="")),
                ("kind", models.TextField()),
                ("tool", models.TextField(help_text="The name of the tool or the node.", null=True)),
                (
                    "task",
                    models.TextField(
                        db_default="", help_text="The task that asks. Empty if it did not call interrupt()."
                    ),
                ),
                (
                    "key",
                    models.TextField(help_text="What it is bound to: within its task, or else the interrupt's id."),
                ),
                (
                    "form",
                    models.TextField(
                        db_default="plain", help_text="The shape of the answer: see runs.engine.approvals.payloads."
                    ),
                ),
                (
                    "inside",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        db_default=[],
                        help_text='"TASK KEY" of each tool call around it.',
                        size=None,
                    ),
                ),
                (
                    "is_replayed",
                    models.BooleanField(db_default=False, help_text="Decided as before, the recording answers."),
                ),
                (
                    "position",
                    models.IntegerField(db_default=0, help_text="Among the approvals that one interrupt asks for."),
                ),
                ("value", models.TextField(help_text="A cell.")),
                ("schema", runs.fields.JSONText(help_text="Of the value if it can be edited, else of the answer.")),
                (
                    "allows",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        db_default=["respond"],
                        help_text="The decisions that it takes.",
                        size=None,
                    ),
                ),
                ("description", models.TextField(db_default="")),
                ("reasoning", models.TextField(db_default="", help_text="What a model had said last.")),
                (
                    "blocks",
                    models.BooleanField(
                        db_default=False, help_text="A thread waits for it, and goes on when it is decided."
                    ),
                ),
                ("status", models.TextField(db_default="pending", help_text="pending, decided or withdrawn")),
                ("decision", models.TextField(null=True)),
                ("answer", runs.fields.JSONText(null=True)),
                ("reason", models.TextField(db_default="")),
                ("decided_by", models.TextField(db_default="")),
                ("delivered", models.BooleanField(db_default=False)),
                (
                    "is_under_way",
                    models.BooleanField(db_default=False, help_text="A process is running the node that it let go."),
                ),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("expires_at", models.DateTimeField(null=True)),
                ("decided_at", models.DateTimeField(null=True)),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "pending")), fields=["created_at"], name="runs_approval_pending"
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["status"], name="runs_run_status"),
        ),
        migrations.RunSQL(APPEND_ONLY, "drop function runs_refuse_change cascade"),
        # A crash ends every session anyway, and so a process that only reads waits for no disk.
        migrations.RunSQL("alter table runs_pin set unlogged", migrations.RunSQL.noop),
    ]
