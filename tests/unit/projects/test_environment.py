"""The variables that a project's .env file gives its agents."""

import sys

import pytest

from forkpoint.hosting.projects import environment as project_environment
from forkpoint.hosting.projects import targets

DOTENV = "DB_HOST=prod.example\nDATABASE_URL=postgresql://${DB_HOST}/shop\n"


@pytest.mark.parametrize(("argument", "host"), [("agent.py", "staging.example"), (".", "prod.example")])
def test_a_variable_in_a_value_follows_the_files_precedence(tmp_path, monkeypatch, argument, host):
    (tmp_path / ".env").write_text(DOTENV)
    (tmp_path / "agent.py").touch()
    (tmp_path / "langgraph.json").write_text('{"graphs": {"agent": "agent.py:graph"}, "env": ".env"}')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DB_HOST", "staging.example")
    variables = project_environment.of(targets.resolve([argument], sys.executable)[0]).variables
    assert (variables["DB_HOST"], variables["DATABASE_URL"]) == (host, f"postgresql://{host}/shop")
