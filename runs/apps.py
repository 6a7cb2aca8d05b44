from pathlib import Path

from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "runs"
    # Stated, because in the wheel `runs` is a namespace that another distribution may share.
    path = str(Path(__file__).parent)
