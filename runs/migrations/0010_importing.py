from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0009_finding"),
    ]

    operations = [
        migrations.AddField(
            model_name="checkpoint",
            name="is_imported",
            field=models.BooleanField(db_default=False, help_text="Its step ran elsewhere, and was not recorded."),
        ),
        migrations.AddField(
            model_name="run",
            name="imported",
            field=models.JSONField(help_text="Its source, and what it lacks: see runs.engine.importing.", null=True),
        ),
    ]
