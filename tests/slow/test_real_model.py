"""A CodeAgent on a real local model. Its mistakes are welcome: they must be recorded and forked like any step."""

import os
import sys

import pytest

from tests.support.product import Product, replace, until

AGENT = """
from smolagents import CodeAgent, TransformersModel

model = TransformersModel("HuggingFaceTB/SmolLM2-360M-Instruct", device_map="cpu", max_new_tokens=60, do_sample=False)
agent = CodeAgent([], model, max_steps=2, stream_outputs=True)
agent.prompt_templates["system_prompt"] = (
    "You solve tasks by writing Python between <code> and </code>. Call final_answer(result) with the result."
)
"""


@pytest.mark.real_model
def test_a_run_on_a_real_model_is_recorded_and_forked(tmp_path):
    (tmp_path / "local.py").write_text(AGENT)
    python = os.environ.get("REAL_MODEL_PYTHON", sys.executable)
    with Product(
        "local.py:agent", f"--python={python}", data=tmp_path / "data", env={"FORKPOINT_LOAD_TIMEOUT": 900}
    ) as product:
        until(lambda: "still being" not in (product.agent("agent")["error"] or ""), patience=900)
        run = product.start("agent", {"task": "What is price times 3?", "additional_args": {"price": 14}})
        until(lambda: run.read()["status"] in ("finished", "failed"), patience=900)
        edited = run.wait("finished").fork(
            1, replace("/variables/price", 20), replace("/action", "final_answer(price * 3)")
        )
        same = run.fork(2)
        until(lambda: same.read()["status"] in ("finished", "failed"), patience=900)

        print(
            run.steps(), repr(run.output), [step.get("model_output") for step in run.state(2)["memory"]], run["usage"]
        )
        assert all(call["input_tokens"] and call["output_tokens"] for call in run.calls())
        assert edited.wait("finished").output == 60
        assert same.output == run.output
