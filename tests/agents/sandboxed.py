"""Every place where generated code can run."""

import json
import subprocess
import sys
import threading
from typing import Any, TypedDict

from agent_shapes import Lines, answer, caller, coder
from langgraph.graph import START, StateGraph
from smolagents import AgentLogger, CodeAgent, LocalPythonExecutor, PythonInterpreterTool, tool
from smolagents.local_python_executor import CodeOutput, evaluate_python_code
from smolagents.remote_executors import RemotePythonExecutor

KERNEL = """
import contextlib, io, json, sys
def final_answer(value):
    names["answer"] = [value]
names = {"final_answer": final_answer}
for line in sys.stdin:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(json.loads(line), names)
    print(json.dumps([printed.getvalue(), names.pop("answer", [])]), flush=True)
"""


class Subprocess(RemotePythonExecutor):
    def __init__(self):
        super().__init__([], AgentLogger(level=-1))
        self.kernel = subprocess.Popen([sys.executable, "-c", KERNEL], stdin=-1, stdout=-1, text=True)

    def send_tools(self, tools):
        """The kernel has its own final_answer."""

    def run_code_raise_errors(self, code):
        print(json.dumps(code), file=self.kernel.stdin, flush=True)
        logs, answers = json.loads(self.kernel.stdout.readline())
        return CodeOutput(answers[0] if answers else None, logs, bool(answers))


class Homemade(LocalPythonExecutor):
    def __call__(self, code):
        return CodeOutput(exec(code), "", True)


@tool
def opener() -> Any:
    """Gives something that can be called."""
    return {"open": open}


class State(TypedDict, total=False):
    code: str
    seen: dict


def told(agent, **options):
    agent.run("Work.", **options)
    return " ".join(f"{step.error} {step.observations}" for step in agent.memory.steps[1:])


def everywhere(state):
    lines, seen = (state["code"], "final_answer(1)"), {}
    seen["node"] = told(coder(*lines))
    thread = threading.Thread(target=lambda: seen.update(thread=told(coder(*lines))))
    thread.start()
    thread.join()
    helper = coder(*lines, name="helper")
    coder("final_answer(helper('Go.'))", managed_agents=[helper]).run("Work.")
    seen["managed"] = str(helper.memory.steps[1].error)
    calling = caller([["python_interpreter", {"code": state["code"]}]], answer("done"))
    calling.tools["python_interpreter"] = PythonInterpreterTool(authorized_imports=["*"])
    seen["tool"] = told(calling)
    try:
        evaluate_python_code(state["code"], authorized_imports=["*"])
    except Exception as error:
        seen["direct"] = str(error)
    handed = Lines(["door('x')", "opener()['open']('x')", "final_answer(1)"])
    seen["handed"] = told(CodeAgent([opener], handed), additional_args={"door": open})
    return {"seen": seen}


graph = StateGraph(State).add_node(everywhere).add_edge(START, "everywhere").compile()


def make(config):
    settings = config["configurable"]
    executors = {"remote": Subprocess, "homemade": lambda: Homemade([]), None: lambda: None}
    return coder(*settings.get("code", []), executor=executors[settings.get("executor")]())
