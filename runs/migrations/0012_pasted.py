from django.db import migrations

import runs.fields


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0011_call_paths"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="pasted",
            field=runs.fields.JSONText(
                db_default={}, default=dict, help_text="By name, the agent's secrets that people typed into it."
            ),
        ),
    ]
