"""The web process masks a secret that only a worker has. That worker has its own environment, as on another machine."""

import signal
import subprocess

import pytest

from tests.support.product import FORKPOINT, Product, environment, until
from tests.support.stored import everything_stored

SECRETS = {
    "SHOP_API_KEY": "of-the-worker-0123456789",
    "VAULT_TOKEN": "set-on-import-0123456789",
    "SESSION_TOKEN": "set-by-a-step-0123456789",
}
AGENT = f"""
import os
from typing import TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

os.environ["VAULT_TOKEN"] = {SECRETS["VAULT_TOKEN"][::-1]!r}[::-1]

class State(TypedDict):
    heard: str

def sign_in(state):
    os.environ["SESSION_TOKEN"] = {SECRETS["SESSION_TOKEN"][::-1]!r}[::-1]

def ask(state):
    return {{"heard": interrupt("Which?")[::-1]}}

graph = StateGraph(State).add_sequence([sign_in, ask]).add_edge(START, "sign_in")
"""


@pytest.fixture
def team(tmp_path):
    (tmp_path / "shop.py").write_text(AGENT)
    with Product("--workers=0", data=tmp_path / "data") as web:
        env = environment(FORKPOINT_DATABASE_URL=web.database, SHOP_API_KEY=SECRETS["SHOP_API_KEY"])
        with subprocess.Popen([*FORKPOINT, "worker", "shop.py:graph"], cwd=tmp_path, env=env) as worker:
            try:
                until(lambda: web.items("/agents"), "the worker's agent")
                yield web
            finally:
                worker.send_signal(signal.SIGINT)
    assert "Traceback" not in web.printed, web.printed


def test_it_is_readable_nowhere_and_still_reaches_the_agent(team):
    pasted, masked = " ".join(SECRETS.values()), " ".join(f"[secret {name}]" for name in SECRETS)
    run = team.start("graph").wait("waiting")
    until(lambda: team.sql("select 1 from runs_secretoutline where name = 'SESSION_TOKEN'"), "the step's secret")
    assert run.decide("respond", value=pasted, reason=pasted).wait("finished").output["heard"] == pasted[::-1]
    team.ask("PUT", f"{run.path}/name", {"name": pasted})
    team.ask("PUT", f"{run.path}/checkpoints/1/note", {"text": pasted})

    assert run.read()["name"] == masked and team.sql("select text from runs_note") == [(masked,)]
    assert team.sql("select reason from runs_decision") == [(masked,)]
    stored = everything_stored(team)
    assert not any(it.encode() in stored for it in SECRETS.values())
