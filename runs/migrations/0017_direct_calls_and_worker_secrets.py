"""Marks the runs that were recorded without direct calls of tools, and adds the outlines of workers' secrets."""

from django.db import migrations, models
from django.db.models.functions import Now

DIRECT = "False if its family began before `tool.func()` was a call."
AGENT = "Empty for a secret of the worker's own environment, which any agent may get."
SEALED = "Encrypted, and without the value: see `forkpoint.masking.outlines`."


class Migration(migrations.Migration):
    dependencies = [("runs", "0016_os_sandbox")]

    operations = [
        migrations.AddField(
            "run", "sees_direct_calls", models.BooleanField(db_default=False, default=False, help_text=DIRECT)
        ),
        migrations.AlterField(
            "run", "sees_direct_calls", models.BooleanField(db_default=True, default=True, help_text=DIRECT)
        ),
        migrations.CreateModel(
            "SecretOutline",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("agent", models.TextField(help_text=AGENT)),
                ("name", models.TextField()),
                ("sealed", models.TextField(help_text=SEALED)),
                ("published_at", models.DateTimeField(db_default=Now())),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("agent", "sealed"), name="runs_secretoutline_once")]
            },
        ),
    ]
