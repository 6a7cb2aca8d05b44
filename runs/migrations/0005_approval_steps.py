from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0004_recovery"),
    ]

    operations = [
        migrations.AddField(
            model_name="approval",
            name="head",
            field=models.IntegerField(db_default=0, help_text="The run's newest checkpoint when it was asked."),
        ),
        migrations.AddField(
            model_name="approval",
            name="is_under_way",
            field=models.BooleanField(db_default=False, help_text="A process is running the node that it let go."),
        ),
        migrations.AddField(
            model_name="approval",
            name="step",
            field=models.TextField(db_default=""),
        ),
        migrations.AlterField(
            model_name="approval",
            name="checkpoint",
            field=models.IntegerField(help_text="The checkpoint that its step started from."),
        ),
        migrations.RunSQL("update runs_approval set head = checkpoint", migrations.RunSQL.noop),
    ]
