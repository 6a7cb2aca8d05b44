"""Releases of LangGraph and smolagents that nobody has tested."""

import subprocess
import sys

import pytest

from forkpoint.errors import LoadError
from forkpoint.integrations import versions
from tests.support.product import AGENTS, ROOT, Product, environment


@pytest.mark.parametrize("version", ["0.4.3", "2.0.0"])
def test_a_version_outside_the_range_gets_a_message_that_names_the_range(version):
    with pytest.raises(LoadError, match=rf"works with langgraph 0\.4\.5 to 1\.3, and my/python has {version}"):
        versions.check_number("langgraph", version, "my/python")


def renumbered(folder, library, version):
    """Makes the installed library pass for another release, wherever the folder is on the path."""
    (folder / f"{library}-{version}.dist-info").mkdir(parents=True)
    (folder / f"{library}-{version}.dist-info/METADATA").write_text(f"Name: {library}\nVersion: {version}\n")
    return folder


def test_a_newer_minor_version_runs_and_is_marked_untested(tmp_path):
    later = renumbered(renumbered(tmp_path / "later", "langgraph", "1.99.0"), "smolagents", "1.99.1")
    with Product(f"{AGENTS}/graph_shapes.py:make", data=tmp_path / "data", env={"PYTHONPATH": later}) as product:
        run = product.finished("make", {"trail": []}, config={"shape": "agent_in_a_node"})
        assert [it.partition(":")[0] for it in run["warnings"]] == [
            "langgraph 1.99.0 is untested",
            "smolagents 1.99.1 is untested",
        ]
        assert run.fork(3).wait("finished").output == run.output
        assert "langgraph 1.99.0 is untested" in product.sql("select description from runs_agent")[0][0]


@pytest.mark.parametrize(
    ("library", "change", "blamed"),
    [
        ("langgraph", "del _loop.PregelLoop._first", "no attribute '_first'"),
        (
            "langgraph",
            "_loop.SyncPregelLoop._put_checkpoint = _loop.PregelLoop._put_checkpoint",
            "The hook on PregelLoop._put_checkpoint does not fit",
        ),
        ("smolagents", "del smolagents.MultiStepAgent._finalize_step", "The use of _finalize_step does not fit"),
    ],
)
def test_a_failed_self_check_names_the_hook(tmp_path, library, change, blamed):
    imports = "import smolagents" if library == "smolagents" else "from langgraph.pregel import _loop"
    program = f"{imports}\n{change}\nfrom forkpoint.integrations import versions\nversions.check({library!r})"
    later = renumbered(tmp_path, library, "1.99.0")
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, env=environment(PYTHONPATH=later), capture_output=True, text=True
    )
    assert f"{library} 1.99.0, which is newer than Forkpoint was tested with" in done.stderr
    assert blamed in done.stderr
