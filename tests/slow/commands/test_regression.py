"""`forkpoint replay` makes a recording a regression test."""

from tests.support.commands import replay
from tests.support.product import AGENTS, Product, replace

FLOW = """
import datetime, operator, os, time, uuid
from typing import Annotated, TypedDict
from langchain_core.tools import tool
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

class State(TypedDict):
    price: int
    notes: Annotated[list, operator.add]
    seconds: float

@tool
def pay(amount: int) -> str:
    "Pays."
    with open(os.getcwd() + ".paid", "a") as file:  # in the working folder, a fork would have its own
        file.write(f"{amount} ")
    return f"paid {amount}"

@tool
def audit() -> None:
    "Leaves no trace in the state."

def tax(state):
    return {"price": state["price"] * 2, "notes": [f"{uuid.uuid4()} {datetime.datetime.now()}", time.time()]}

def settle(state):
    get_store().put(("bills",), str(uuid.uuid4()), {"state": "open"})
    audit.invoke({})
    return {"notes": [interrupt("Sure?"), pay.invoke({"amount": state["price"]})], "seconds": 1.0}

graph = StateGraph(State).add_sequence([tax, settle]).add_edge(START, "tax").compile()
"""


def test_a_recording_with_edits_decisions_and_turns_is_a_test_of_todays_code(tmp_path):
    flow, data = tmp_path / "flow.py", tmp_path / "data"
    flow.write_text(FLOW)
    with Product("flow.py:graph", data=data) as product:
        first = product.start("graph", {"price": 10}, approve={"tools": ["pay"]}).wait("waiting")
        run = first.fork(first.before("settle"), replace("/price", 7), tools="reuse").wait("waiting")
        run.answer("yes").wait("waiting").decide("edit", value={"amount": 6}).wait("finished")
        run.do("continue", {"input": {"price": 1}}).wait("waiting").answer("again").wait("waiting").decide("approve")
        stored = run.wait("finished").stored()
        assert replay(run, data) == (
            0,
            "The same: 7 steps of graph replayed, with no difference.\n"
            "These did not run, and the recording stood in for them:\n"
            "  tools:  audit, pay\n",
        )
        assert "\n  nodes:  tax\n" in replay(run, data, "--hold=tax")[1]
        assert run.stored() == stored and product.sql("select count(*) from runs_run") == [(2,)]

        flow.write_text(FLOW.replace('"paid {amount}"', '"sent {amount}"'))
        changed = run.fork(run.before("settle", 1)).wait("waiting").answer("again").wait("waiting")
        assert "code has changed" in changed.questions()[0]["description"]

        flow.write_text(FLOW.replace('"seconds": 1.0', '"seconds": 2.0').replace("audit.invoke({})", ""))
        assert "The recording calls audit(), and this step does not" in replay(run, data, "--ignore=/seconds")[1]
        flow.write_text(FLOW.replace('interrupt("Sure?")', '"yes"'))
        assert 'The recording asks a person "Sure?", and this step does not' in replay(run, data)[1]
        flow.write_text(FLOW.replace('"open"', '"shut" if state["price"] == 2 else "open"'))
        report = replay(run, data)[1]
        (kept,) = product.ask("GET", f"/runs/{report.split()[-1].rstrip('.')}/export")["runs"]
        assert "/bills/0/value/state" in report and [turn["input"] for turn in kept["turns"]] == [{"price": 1}]

    flow.write_text(FLOW.replace("* 2", "* 3"))
    code, report = replay(run, data)
    assert code == 1 and all(part in report for part in ("step 2 (tax)", "/price", "recorded: 20", "now:      30"))
    assert tmp_path.with_suffix(".paid").read_text() == "6 2 "


def test_a_changed_system_prompt_is_a_difference(tmp_path):
    source = f"import sys\nsys.path.append({str(AGENTS)!r})\nfrom agent_shapes import coder\n"
    source += "agent = coder('final_answer(1)', instructions='Be brief.')"
    (tmp_path / "brief.py").write_text(source)
    with Product("brief.py:agent", data=tmp_path / "data") as product:
        run = product.finished("agent", {"task": "Work."})
        (tmp_path / "brief.py").write_text(source.replace("brief", "long"))
        code, report = replay(run, tmp_path / "data")
        assert code == 1 and "/system_prompt" in report
        kept = product.items("/runs")[0]
        assert (kept["departure"]["checkpoint"], kept["status"]) == (0, "failed") and "a difference" in kept["error"]
        with product.signed_in() as pages:
            assert "cancelled" not in pages.get(f"/runs/{kept['id']}/").text.lower()
