import django.contrib.postgres.fields
from django.db import migrations, models

import runs.fields

APPEND_ONLY = """
create function runs_refuse_change() returns trigger language plpgsql as
$$ begin raise exception 'The audit trail cannot be changed.'; end $$;
create trigger runs_decision_append_only before update or delete or truncate on runs_decision
for each statement execute function runs_refuse_change();
"""


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0002_langgraph_tables"),
    ]

    operations = [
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
        migrations.AddField(
            model_name="approval",
            name="allows",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                db_default=["respond"],
                help_text="The decisions that it takes.",
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="approval",
            name="blocks",
            field=models.BooleanField(
                db_default=False, help_text="A thread waits for it, and goes on when it is decided."
            ),
        ),
        migrations.AddField(
            model_name="approval",
            name="decided_by",
            field=models.TextField(db_default=""),
        ),
        migrations.AddField(
            model_name="approval",
            name="description",
            field=models.TextField(db_default=""),
        ),
        migrations.AddField(
            model_name="approval",
            name="expires_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="approval",
            name="form",
            field=models.TextField(
                db_default="plain", help_text="The shape of the answer: see runs.engine.approvals.payloads."
            ),
        ),
        migrations.AddField(
            model_name="approval",
            name="position",
            field=models.IntegerField(db_default=0, help_text="Among the approvals that one interrupt asks for."),
        ),
        migrations.AddField(
            model_name="approval",
            name="reason",
            field=models.TextField(db_default=""),
        ),
        migrations.AddField(
            model_name="approval",
            name="reasoning",
            field=models.TextField(db_default="", help_text="What a model had said last."),
        ),
        migrations.AddField(
            model_name="approval",
            name="task",
            field=models.TextField(
                db_default="", help_text="The task that asks. Empty if it did not call interrupt()."
            ),
        ),
        migrations.AddField(
            model_name="approval",
            name="tool",
            field=models.TextField(help_text="The name of the tool or the node.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="approve",
            field=runs.fields.JSONText(
                default=dict, help_text="What to hold for a person: see runs.engine.approvals.policy."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="holdable",
            field=runs.fields.JSONText(
                default=None, help_text="The agent's tools and nodes, as a process of this run found them."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="key",
            field=models.TextField(
                help_text="The caller's own, so that a retry starts nothing.", null=True, unique=True
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="required",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(), default=list, help_text="More names to hold, from --approve.", size=None
            ),
        ),
        migrations.AlterField(
            model_name="approval",
            name="key",
            field=models.TextField(help_text="What it is bound to: within its task, or else the interrupt's id."),
        ),
        migrations.AlterField(
            model_name="approval",
            name="schema",
            field=runs.fields.JSONText(help_text="Of the value if it can be edited, else of the answer."),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(
                condition=models.Q(("status", "pending")), fields=["created_at"], name="runs_approval_pending"
            ),
        ),
        migrations.RunSQL(APPEND_ONLY, "drop function runs_refuse_change cascade"),
    ]
