import django.contrib.postgres.fields
from django.db import migrations, models

import runs.fields


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0006_stop_due"),
    ]

    operations = [
        migrations.AddField(
            model_name="approval",
            name="inside",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                db_default=[],
                help_text='"TASK KEY" of each tool call around it.',
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="approval",
            name="is_replayed",
            field=models.BooleanField(db_default=False, help_text="Decided as before, the recording answers."),
        ),
        migrations.AddField(
            model_name="call",
            name="code",
            field=models.TextField(db_default="", help_text="A digest of the tool's code."),
        ),
        migrations.AddField(
            model_name="call",
            name="given",
            field=models.TextField(
                help_text="A cell: the call's id, and the state or context that the tool got.", null=True
            ),
        ),
        migrations.AddField(
            model_name="call",
            name="is_whole",
            field=models.BooleanField(db_default=True, help_text="False if a part of the result could not be saved."),
        ),
        migrations.AddField(
            model_name="call",
            name="match",
            field=models.TextField(
                db_default="", help_text="A digest of what it asked, the same for an identical call."
            ),
        ),
        migrations.AddField(
            model_name="call",
            name="original",
            field=models.BigIntegerField(help_text="The call whose result it was given.", null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="stored",
            field=models.TextField(help_text="A cell: what it wrote to the Store.", null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="within",
            field=models.BigIntegerField(help_text="The tool call that made it.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="departure",
            field=runs.fields.JSONText(default=None, help_text="Where a strict replay first left the recording."),
        ),
        migrations.AddField(
            model_name="run",
            name="replay",
            field=runs.fields.JSONText(
                default=dict, help_text="How a fork answers its calls: see runs.engine.replay.choices."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="turns",
            field=runs.fields.JSONText(
                default=list, help_text="[the checkpoint before it, its input] for each later turn."
            ),
        ),
    ]
