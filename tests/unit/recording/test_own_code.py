import os

import langgraph.pregel.main
import smolagents.agents

from forkpoint.recording.source import project_files
from forkpoint.recording.variables import own_code


def test_a_checkout_of_the_agents_library_is_not_the_projects_code(monkeypatch):
    monkeypatch.setattr(project_files, "is_module", lambda path, folders: True)
    is_own = own_code.is_own_file.__wrapped__
    assert not is_own(langgraph.pregel.main.__file__)
    assert not is_own(smolagents.agents.__file__)
    assert is_own(os.path.dirname(smolagents.agents.__file__) + "_tools.py")
