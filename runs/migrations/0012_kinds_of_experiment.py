"""Gives experiments a kind and a list of variants. One with two sides gets its unedited side as its baseline."""

import json
from typing import Any

import django.db.models.deletion
from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

import runs.fields

UNEDITED = {"edits": [], "reroute": False, "config": None, "context": None, "call": None, "inherits": True}


def to_variants(apps: Any, editor: Any) -> None:
    experiments, trials = (apps.get_model("runs", name).objects for name in ("Experiment", "Trial"))
    for it in experiments.iterator(100):
        variants = [{"name": "", "changes": changes} for changes in ({**it.changes, **UNEDITED}, it.changes)]
        experiments.filter(pk=it.pk).update(variants=variants, condition=json.dumps(it.condition))
        trials.filter(experiment=it).update(parent=it.run_id, checkpoint=it.checkpoint)
    trials.filter(is_edited=True).update(variant=1)
    editor.execute("set constraints all immediate")  # or the tables cannot be altered in this transaction


class Migration(migrations.Migration):
    dependencies = [("runs", "0011_recorded_programs")]

    operations = [
        migrations.AddField("experiment", "kind", models.TextField(default="comparison")),
        migrations.AddField(
            "experiment",
            "variants",
            runs.fields.JSONText(default=list, help_text="The `name` and the `changes` of each."),
        ),
        migrations.AddField(
            "experiment",
            "takes_turns",
            models.BooleanField(default=False, help_text="Each fork is sent its parent's later turns."),
        ),
        migrations.AddField(
            "experiment", "details", runs.fields.JSONText(default=dict, help_text="What is particular to its kind.")
        ),
        migrations.AddField(
            "trial", "variant", models.IntegerField(default=0, help_text="Its position among the experiment's.")
        ),
        migrations.AddField(
            "trial",
            "parent",
            models.ForeignKey(
                help_text="The run that it forks.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="runs.run",
            ),
        ),
        migrations.AddField("trial", "checkpoint", models.IntegerField(default=0)),
        migrations.AddField(
            "trial",
            "request",
            models.ForeignKey(
                help_text="The order that starts or judges its fork.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="runs.check",
            ),
        ),
        migrations.AddField(
            "trial",
            "condition",
            runs.fields.JSONText(default=None, help_text="A check in place of the experiment's."),
        ),
        migrations.AddField(
            "trial",
            "judged_by",
            runs.fields.JSONText(
                default=None, help_text="If a model gave the outcome: its name, its provider and its tokens."
            ),
        ),
        migrations.AddField(
            "trial",
            "warnings",
            ArrayField(models.TextField(), default=list, help_text="What may have hidden its variant's effect."),
        ),
        migrations.RunPython(to_variants),
        migrations.RemoveField("experiment", "changes"),
        migrations.RemoveField("trial", "is_edited"),
        migrations.AlterField(
            "experiment", "condition", runs.fields.JSONText(default=None, help_text="The check, if it has one.")
        ),
        migrations.AlterField(
            "experiment", "edit", models.TextField(default="", help_text="What it changes, in a few words.")
        ),
        migrations.AlterField(
            "experiment",
            "size",
            models.IntegerField(help_text="In a comparison, the forks of each variant from each run."),
        ),
        migrations.AlterField(
            "experiment",
            "run",
            models.ForeignKey(
                help_text="The first that it forks.",
                on_delete=django.db.models.deletion.CASCADE,
                related_name="experiments",
                to="runs.run",
            ),
        ),
    ]
