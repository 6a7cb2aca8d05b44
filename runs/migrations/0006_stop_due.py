from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0005_approval_steps"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="run",
            name="receipt",
        ),
        migrations.AddField(
            model_name="run",
            name="stop_due",
            field=models.TextField(help_text="The note for a stop that it has reached and not yet made.", null=True),
        ),
    ]
