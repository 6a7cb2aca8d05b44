"""Seals the secrets that 0.1.0 stored as people typed them."""

from typing import Any

from django.db import migrations, models

from forkpoint.masking import Secrets, sealed_text
from runs import secret_key

# For each table: the column that names its run, those that an agent may need, and those that are only shown.
TYPED = {
    "Run": ("id", ["config", "context", "input", "turns", "pending", "replay"], ["name", "title", "edit"]),
    "Approval": ("run", ["answer", "reason"], []),
    "Experiment": ("run", ["changes"], ["edit"]),
    "Note": ("run", [], ["text"]),
    "Decision": ("run", [], ["asked", "value", "reason"]),
}
AUDIT_TRIGGER = "alter table runs_decision {} trigger runs_decision_append_only"


def seal(apps: Any, editor: Any) -> None:
    runs = apps.get_model("runs", "Run").objects
    editor.execute(AUDIT_TRIGGER.format("disable"))
    for family in runs.order_by().values_list("family", flat=True).distinct():
        members, secrets = runs.filter(family=family), Secrets(secret_key.load())
        secrets.learn_environment()
        for run in members.order_by("created_at").values("pasted", "config", "context", "input", "turns").iterator():
            for name, value in run.pop("pasted").items():
                secrets.learn(name, value)
            for part, data in run.items():
                sealed_text.learn(secrets, part, data)
        for table, (link, needed, shown) in TYPED.items():
            rows = apps.get_model("runs", table).objects.filter(**{f"{link}__in": members.values("id")})
            seal_rows(secrets, rows, needed, shown)
    orphans = apps.get_model("runs", "Decision").objects.exclude(run__in=runs.values("id"))
    seal_rows(Secrets(), orphans, *TYPED["Decision"][1:])
    editor.execute(AUDIT_TRIGGER.format("enable"))
    editor.execute("set constraints all immediate")  # or the table cannot be altered in this transaction


def seal_rows(secrets: Secrets, rows: Any, needed: list[str], shown: list[str]) -> None:
    for row in rows.values("pk", *needed, *shown).iterator(100):
        changes = row.get("changes", {})
        for part in ("config", "context"):
            sealed_text.learn(secrets, part, changes.get(part))
        sealed_text.learn(secrets, "answer", row.get("answer"))
        new = {name: sealed_text.sealed(secrets, row[name]) for name in needed}
        new |= {name: sealed_text.each_text(row[name], lambda text, key: secrets.mask(text)) for name in shown}
        if changed := {name: value for name, value in new.items() if value != row[name]}:
            rows.filter(pk=row["pk"]).update(**changed)


class Migration(migrations.Migration):
    dependencies = [("runs", "0005_token_details")]

    operations = [
        migrations.RunPython(seal),
        migrations.RemoveField(model_name="run", name="pasted"),
        migrations.AddField(
            model_name="run",
            name="secret_choices",
            field=models.JSONField(db_default={}, default=dict, help_text="What a fork uses for a missing secret."),
        ),
    ]
