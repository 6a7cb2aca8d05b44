import django.contrib.postgres.fields
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0013_sandbox"),
    ]

    operations = [
        migrations.CreateModel(
            name="Pin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digests", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                (
                    "session",
                    models.IntegerField(
                        db_default=models.Func(function="pg_backend_pid", output_field=models.IntegerField())
                    ),
                ),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        # A crash ends every session anyway, and so a process that only reads waits for no disk.
        migrations.RunSQL("alter table runs_pin set unlogged", migrations.RunSQL.noop),
        migrations.CreateModel(
            name="Sweep",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "session",
                    models.IntegerField(help_text="It is due once this database session has ended.", null=True),
                ),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.AddField(
            model_name="blob",
            name="created_at",
            field=models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
        ),
        migrations.AddField(
            model_name="blob",
            name="session",
            field=models.IntegerField(
                db_default=models.Func(function="pg_backend_pid", output_field=models.IntegerField()),
                help_text="It is kept while that database session lasts.",
            ),
        ),
    ]
