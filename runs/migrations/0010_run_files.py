from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0009_file_changes"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="is_trusted",
            field=models.BooleanField(db_default=True, default=True, help_text="Whether its pickles may be restored."),
        ),
        migrations.AddField(
            model_name="run",
            name="kept_answers",
            field=models.TextField(help_text="A cell: what the agent was told outside its calls.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="loaded_at",
            field=models.DateTimeField(help_text="When it came from a file.", null=True),
        ),
    ]
