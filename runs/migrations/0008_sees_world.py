"""Marks the runs that were recorded without their requests and commands."""

from django.db import migrations, models

HELP = "False if it began before requests and commands were recorded."


class Migration(migrations.Migration):
    dependencies = [("runs", "0007_inputs_as_cells")]

    operations = [
        migrations.AddField("run", "sees_world", models.BooleanField(db_default=False, default=False, help_text=HELP)),
        migrations.AlterField("run", "sees_world", models.BooleanField(db_default=True, default=True, help_text=HELP)),
    ]
