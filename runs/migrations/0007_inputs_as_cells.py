"""Moves each run's inputs to the value store. It has its own encoder, for cells of format 2."""

import hashlib
import json
from typing import Any

from django.db import migrations, models

import runs.fields

PAGE, INLINE = 32, 120


def compact(data: Any) -> str:
    return json.dumps(data, separators=(",", ":"))


def move_inputs(apps: Any, editor: Any) -> None:
    rows, blobs = apps.get_model("runs", "Run").objects, apps.get_model("runs", "Blob")

    def put(part: Any) -> str:
        data = compact(part).encode()
        digest = hashlib.sha256(data).hexdigest()[:32]
        blobs.objects.bulk_create([blobs(digest=digest, data=data, session=0)], ignore_conflicts=True)
        return digest

    def paged(items: list[Any]) -> Any:
        if len(items) <= PAGE:
            return items
        span = PAGE
        while span * PAGE < len(items):
            span *= PAGE
        return {"count": len(items), "pages": [put(paged(items[at : at + span])) for at in range(0, len(items), span)]}

    def cell(data: Any) -> Any:
        if isinstance(data, dict):
            data = ["dict", paged([[key, cell(item)] for key, item in data.items()])]
        elif isinstance(data, list):
            data = ["list", paged([cell(item) for item in data])]
        return {"#": put(data)} if isinstance(data, (str, list)) and len(compact(data)) > INLINE else data

    for key in rows.values_list("pk", flat=True):  # one at a time, since each may be large
        first, turns, pending = map(json.loads, rows.values_list("input", "turns", "pending").get(pk=key))
        rows.filter(pk=key).update(
            input=compact(cell(first)), turns=compact(cell(turns)), pending=pending and compact(cell(pending["input"]))
        )


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0006_sealed_secrets"),
    ]

    operations = [
        migrations.AlterField(
            model_name="approval",
            name="form",
            field=models.TextField(db_default="plain", help_text="The shape of the answer."),
        ),
        migrations.AlterField(
            model_name="call",
            name="provider",
            field=models.TextField(db_default="", help_text="Where a model call went."),
        ),
        migrations.AlterField(
            model_name="call",
            name="reads",
            field=models.TextField(help_text="A cell: what the tool read. Null in 0.1.0's data.", null=True),
        ),
        migrations.AlterField(
            model_name="experiment",
            name="changes",
            field=runs.fields.JSONText(help_text="What the edited forks change."),
        ),
        migrations.AlterField(
            model_name="run",
            name="approve",
            field=runs.fields.JSONText(default=dict, help_text="What to hold for a person."),
        ),
        migrations.AlterField(
            model_name="run",
            name="imported",
            field=models.JSONField(help_text="Its source, and what it lacks.", null=True),
        ),
        migrations.AlterField(
            model_name="run",
            name="input",
            field=models.TextField(help_text="A cell: the first turn's input."),
        ),
        migrations.AlterField(
            model_name="run",
            name="pending",
            field=models.TextField(
                help_text="A cell: a turn's input, until its first checkpoint is stored.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="run",
            name="replay",
            field=runs.fields.JSONText(default=dict, help_text="How a fork answers its calls."),
        ),
        migrations.AlterField(
            model_name="run",
            name="turns",
            field=models.TextField(
                default='["list",[]]', help_text="A cell: each later turn as [checkpoint before, input]."
            ),
        ),
        migrations.RunPython(move_inputs),
    ]
