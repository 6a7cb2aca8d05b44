import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0010_importing"),
    ]

    operations = [
        migrations.AddField(
            model_name="call",
            name="path",
            field=models.TextField(db_default="", help_text="Of its task among the others, the same in any run."),
        ),
        migrations.AddField(
            model_name="checkpoint",
            name="drawn",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(),
                help_text="In a fork, the ends of the step's new uuids.",
                null=True,
                size=None,
            ),
        ),
    ]
