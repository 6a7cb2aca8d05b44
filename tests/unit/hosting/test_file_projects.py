"""How a file finds its agent again, and which files need trust."""

from pathlib import Path

import pytest

from forkpoint.errors import LoadError
from forkpoint.hosting.loading import target_lookup
from forkpoint.hosting.loading.target import Target
from forkpoint.store.run_file.records import AgentPlace
from forkpoint.testing import project
from tests.support.files import write
from tests.support.run_files import EXAMPLES, outcome


def test_a_place_is_relative_to_the_repository_and_is_found_in_any_checkout_or_a_part_of_one(tmp_path):
    write(tmp_path, {"a/.git/HEAD": "", "a/shop/src/agent.py": "", "b/shop/src/agent.py": "", "c/src/agent.py": ""})
    place = project.place_of(Target("graph", f"{tmp_path}/a/shop", f"{tmp_path}/a/shop/src/agent.py", True, "graph"))
    assert place == AgentPlace(name="graph", folder="shop", file="shop/src/agent.py", attribute="graph")
    for top, root in (("b", "b/shop"), ("c", "c")):
        found = project.target_of(place, [tmp_path / top / "tests", tmp_path / top])
        assert (Path(found.root), Path(found.source)) == (tmp_path / root, tmp_path / root / "src/agent.py")
    with pytest.raises(LoadError, match=r"shop/src/agent\.py, which was not found"):
        project.target_of(place, [tmp_path])


def test_an_agent_that_its_project_no_longer_names_is_an_error(tmp_path):
    write(tmp_path, {"langgraph.json": '{"graphs": {"desks": "./desk.py:graph"}}'})
    with pytest.raises(LoadError, match=r"no longer names 'desk'\. Did you mean 'desks'"):
        project.target_of(AgentPlace(name="desk", manifest="langgraph.json"), [tmp_path])


def test_a_file_in_a_folder_of_downloads_needs_trust_even_if_its_module_is_installed(tmp_path):
    text = (EXAMPLES / "support-desk.forkpoint").read_text()
    write(tmp_path, {"x.forkpoint": text.replace('"folder":"examples","manifest":"langgraph.json"', '"module":"os"')})
    assert "outside any project" in outcome(tmp_path / "x.forkpoint", tmp_path)[1]


def test_a_missing_module_with_no_name_is_not_called_none():
    assert "None" not in target_lookup.explain(ModuleNotFoundError("Please install the 'mcp' extra"))
