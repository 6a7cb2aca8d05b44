"""An agent gives the same prompts, calls, callbacks and answer under Forkpoint as without it."""

import re

import agent_shapes
import graph_shapes
import pytest
from smolagents import RunResult
from smolagents.utils import AgentGenerationError

SHAPES = [name for name in agent_shapes.SHAPES if name not in agent_shapes.PARALLEL]


def witnessed(path):
    return re.sub(r"0x[0-9a-f]+|[0-9a-f]{32}", "…", path.read_text()).splitlines()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_recorded_run_equals_a_plain_run(product, tmp_path, shape):
    plain = agent_shapes.make({"configurable": {"shape": shape, "witness": tmp_path / "plain"}})
    answer = plain.run("Work.", additional_args={"given": 1})

    config = {"shape": shape, "witness": str(tmp_path / "recorded")}
    run = product.finished("smol", {"task": "Work.", "additional_args": {"given": 1}}, config=config)

    assert witnessed(tmp_path / "recorded") == witnessed(tmp_path / "plain")
    assert run.output == (answer.output if isinstance(answer, RunResult) else answer)
    prompts = [line for line in witnessed(tmp_path / "plain") if line.startswith('["prompt"')]
    assert len([call for call in run.calls() if call["kind"] == "model"]) == len(prompts)


@pytest.mark.parametrize("shape", ["code", "tool_calls", "planning", "errors", "callbacks"])
def test_a_fork_sends_the_prompts_that_its_parent_had_left_to_send(product, tmp_path, shape):
    parent = product.finished("smol", {"task": "Work."}, config={"shape": shape, "witness": str(tmp_path / "parent")})
    parent.fork(parent.before("act", 1), config={"witness": str(tmp_path / "fork")}, tools="reuse").wait("finished")
    rest = witnessed(tmp_path / "fork")
    assert rest and rest == witnessed(tmp_path / "parent")[-len(rest) :]


def test_another_turn_equals_run_without_reset(product, tmp_path):
    settings = {"code": ["x = 20\nfinal_answer(x)", "final_answer(x + 1)"]}
    plain = agent_shapes.make({"configurable": {**settings, "witness": tmp_path / "plain"}})
    answers = [plain.run("First."), plain.run("Second.", reset=False)]

    run = product.finished("smol", {"task": "First."}, config={**settings, "witness": str(tmp_path / "recorded")})
    first = run.output
    run.do("continue", {"input": {"task": "Second."}}).wait("finished")

    assert [first, run.output] == answers == [20, 21]
    assert witnessed(tmp_path / "recorded") == witnessed(tmp_path / "plain")


def test_a_model_that_raises_fails_the_run_as_it_fails_a_plain_one(coder):
    with pytest.raises(AgentGenerationError) as raised:
        agent_shapes.coder("RAISE").run("Work.")
    assert coder("RAISE").wait("failed")["error"] == f"AgentGenerationError: {raised.value}"


def test_code_that_outlasts_the_executors_limit_is_an_error_as_in_a_plain_run(coder):
    run = coder("import time\ntime.sleep(0.2)", "final_answer('on')", executor_kwargs={"timeout_seconds": 0.1}).wait(
        "finished"
    )
    assert "exceeded the maximum execution time" in run.state(2)["memory"][-1]["error"]["message"]


@pytest.mark.parametrize(
    "shape",
    ["looping", "deferred", "remaining_steps", "called_twice", "handoff_to_parent", "sends_to_subgraphs", "functional"],
)
def test_a_recorded_graph_gives_what_invoke_gives(product, shape):
    built = graph_shapes.SHAPES[shape]()
    plain = (built.compile() if hasattr(built, "compile") else built).invoke({"trail": ["start"]})
    assert product.finished("graph", {"trail": ["start"]}, config={"shape": shape}).output == plain
