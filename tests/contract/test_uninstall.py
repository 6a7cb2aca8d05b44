"""Uninstalling an integration leaves every attribute of the libraries' modules and classes as it was."""

import json
import subprocess
import sys
import types

import pytest

from forkpoint.integrations.patches import Patches
from tests.support.product import ROOT


@pytest.fixture(scope="module")
def changes():
    return json.loads(subprocess.check_output([sys.executable, "-m", "tests.support.uninstalling"], cwd=ROOT))


@pytest.mark.parametrize(
    ("integration", "one_patch"),
    [
        ("files", "builtins.open"),
        ("stdlib", "threading.Thread.start"),
        ("langgraph", "langgraph.types.interrupt"),
        ("langchain", "langchain_core.tools.base.BaseTool.run"),
        ("smolagents", "smolagents.local_python_executor.evaluate_ast"),
        ("mcp", "mcp.client.stdio.stdio_client"),
        ("http", "urllib3.connectionpool.HTTPConnectionPool._make_request"),
        ("commands", "os.system"),
        ("outside", "socket.socket.sendall"),
        ("all", "uuid.uuid4"),
    ],
)
def test_nothing_is_left(changes, integration, one_patch):
    assert one_patch in changes[integration]["patched"] and changes[integration]["left"] == []


def test_a_patch_that_someone_else_made_later_stays():
    library, patches = types.SimpleNamespace(function=len), Patches()
    patches.replace(library, "function", max)
    library.function = min
    patches.undo()
    assert library.function is min


def test_a_library_that_is_imported_after_uninstalling_is_not_patched(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    patches, adjusted = Patches(), []
    for name in ("imported_in_time", "imported_too_late"):
        (tmp_path / f"{name}.py").touch()
        patches.after_import(name, lambda module: adjusted.append(module.__name__))
    __import__("imported_in_time")
    patches.undo()
    __import__("imported_too_late")
    assert adjusted == ["imported_in_time"]
