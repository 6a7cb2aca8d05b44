from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0010_run_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="recipe",
            field=models.TextField(help_text="A cell: how a fork builds the agent that such a program had.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="recorded",
            field=models.JSONField(
                help_text="If the user's own program ran it: which, and its thread and tags.", null=True
            ),
        ),
    ]
