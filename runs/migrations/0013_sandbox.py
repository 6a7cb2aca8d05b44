from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0012_pasted"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="executor",
            field=models.TextField(
                db_default="", default="", help_text="The class of an agent's own executor, if any."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="sandbox_from",
            field=models.IntegerField(help_text="The checkpoint after which generated code is sandboxed.", null=True),
        ),
    ]
