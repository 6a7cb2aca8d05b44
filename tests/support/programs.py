"""A copy of tests/agents/programs, whose programs are recorded for a server that was given no target."""

import contextlib
import json
import shutil
import subprocess
import sys

from tests.support.product import AGENTS, Run, environment, until


class Programs:
    def __init__(self, product, folder, env):
        self.product, self.folder, self.env = product, folder, env
        shutil.copytree(AGENTS / "programs", folder, ignore=shutil.ignore_patterns("__pycache__"))

    def record(self, *arguments, stdin=None):
        """The answers that the program printed, and its runs."""
        known = self._runs()
        env = environment(**self.env, FORKPOINT_SPOOL=self.product.data / "spool")
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=self.folder, env=env, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0 and "forkpoint:" not in done.stderr, done.stdout + done.stderr
        until(lambda: not list((self.product.data / "spool").glob("*/*.spool")), "the spool to be loaded")
        answers = [json.loads(line[8:]) for line in done.stdout.splitlines() if line.startswith("answer: ")]
        return answers, [Run(self.product, {"id": key}).read() for key in self._runs() if key not in known]

    @contextlib.contextmanager
    def edited(self, file, old, new):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new, 1))
        try:
            yield
        finally:
            (self.folder / file).write_text(text)

    def _runs(self):
        return [key for (key,) in self.product.sql("select id::text from runs_run order by created_at")]


def answer_of(run):
    output = run.output
    if not isinstance(output, dict):
        return output
    return output["messages"][-1]["content"] if "messages" in output else output["text"]


def notes_of(run, number=0):
    return " ".join(run.preview(number)["warnings"])
