import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0008_experiments"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="break_when",
            field=models.TextField(db_default="", default="", help_text="CEL: it pauses where this turns true."),
        ),
        migrations.AddField(
            model_name="run",
            name="forked_by",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="run",
            name="name",
            field=models.TextField(db_default="", default="", help_text="What a person has called it."),
        ),
        migrations.CreateModel(
            name="Note",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("text", models.TextField()),
                ("author", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("run", "number"), name="runs_note_number")],
            },
        ),
    ]
