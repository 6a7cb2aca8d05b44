"""The second distribution, in a project's own environment."""

import shutil
import subprocess

from tests.support.environments import environment_with, uv
from tests.support.product import AGENTS, ROOT
from tests.support.run_files import command, exported, under_pytest
from tests.support.samples import HELLO

BEHAVIOUR = '\ntest {"strength":"behaviour","checks":["size(calls) > 0"]}\n\n'


def test_it_adds_little_changes_nothing_and_replays(product, tmp_path):
    env, project, clone = tmp_path / "env", tmp_path / "project", tmp_path / "clone"
    before = environment_with(env, "langgraph", "pytest", "wrapt<2")
    for name in ("forkpoint", "lite"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "LICENSE", clone)
    for step in ("init -q", "add .", "-c user.name=test -c user.email=test@localhost commit -qm All"):
        subprocess.run(["git", *step.split()], cwd=clone, check=True)
    uv("pip", "install", "--python", env, f"forkpoint-lite @ git+file://{clone}#subdirectory=lite")
    after = sorted(path.name for path in env.glob("lib/*/site-packages/*.dist-info"))
    assert set(before) <= set(after) and len(after) - len(before) <= 8
    assert not any(name.startswith(("django", "psycopg", "smolagents")) for name in after)

    shutil.copytree(AGENTS, project)
    text = exported(product.finished("chat", HELLO)).decode()
    (project / "exact.forkpoint").write_text(text)
    (project / "live.forkpoint").write_text(text.replace("\n\n", BEHAVIOUR, 1))
    code, printed = under_pytest(cwd=project, python=env / "bin/python")
    assert code == 0 and "1 passed, 1 skipped" in printed, printed
    light = {"cwd": project, "program": [env / "bin/forkpoint"]}
    assert "forkpoint-lite[cel]" in command("replay", "live.forkpoint", "--behaviour", **light)[1]
    (project / "once.py").write_text("from counter import graph\ngraph.invoke({})")
    code, printed = command("record", "--", env / "bin/python", "once.py", **light)
    assert code == 0 and "Recorded 1 invocation" in printed, printed
    assert "only replays files" in command("serve", **light)[1]
