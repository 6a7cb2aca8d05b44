"""smolagents agents on a model that plays its lines in order, and answers EDITED once it reads that."""

import itertools
import json
import pkgutil
import random
import time

from fakes import wait_for
from smolagents import CodeAgent, Model, ToolCallingAgent, tool
from smolagents.memory import ActionStep, FinalAnswerStep, PlanningStep
from smolagents.models import ChatMessage, ChatMessageStreamDelta, ChatMessageToolCallStreamDelta
from smolagents.monitoring import TokenUsage

SHAPES, PARALLEL = {}, {"managed_in_parallel"}
_witness = None


def make(config):
    """`witness` is a file that gets every prompt, tool call and callback."""
    global _witness
    settings = config["configurable"]
    _witness = settings.get("witness")
    if "case" in settings:  # one from another file, as `module.name`
        return pkgutil.resolve_name(settings["case"])(settings)
    if "shape" in settings:
        return SHAPES[settings["shape"]]()
    return (caller if "calls" in settings else coder)(
        *settings.get("calls") or settings.get("code", []), **settings.get("options", {})
    )


def shape(build):
    SHAPES[build.__name__] = build
    return build


def witness(*what):
    if _witness:
        with open(_witness, "a") as file:
            file.write(json.dumps(what, default=str) + "\n")


def text_of(message):
    return (
        message.content
        if isinstance(message.content, str)
        else "".join(part.get("text", "<image>") for part in message.content)
    )


class Lines(Model):
    def __init__(self, lines, calls_tools=False):
        super().__init__(model_id="fake lines")
        self.lines, self.calls_tools = lines, calls_tools

    def generate(self, messages, stop_sequences=None, response_format=None, tools_to_call_from=None):
        prompt = [(message.role.value, text_of(message)) for message in messages]
        witness("prompt", prompt, stop_sequences, [tool.name for tool in tools_to_call_from or []])
        is_edited = any("EDITED" in text for _, text in prompt)
        if not stop_sequences or "<end_plan>" in stop_sequences:
            return self._reply("EDITED" if is_edited else f"In plain words, after {len(prompt)} messages.")
        done = sum(role == "tool-response" for role, _ in prompt) - sum(
            "Observation" in a[1] and b[0] == "tool-response" for a, b in itertools.pairwise(prompt)
        )
        line = self.lines[min(done, len(self.lines) - 1)]
        if is_edited:
            line = [["final_answer", {"answer": "EDITED"}]] if self.calls_tools else 'final_answer("EDITED")'
        if line == "RAISE":
            raise ConnectionError("the provider is down")
        if isinstance(line, list):
            calls = [
                {
                    "id": f"call{done}.{at}",
                    "type": "function",
                    "function": {"name": name, "arguments": json.dumps(args)},
                }
                for at, (name, args) in enumerate(line)
            ]
            return self._reply("Calling.", calls)
        if response_format:
            return self._reply(json.dumps({"thought": "Next.", "code": line}))
        return self._reply(line[4:] if line.startswith("SAY ") else f"Thought: Next.\n<code>\n{line}\n")

    def _reply(self, text, calls=None):
        return ChatMessage("assistant", text, calls, raw=object(), token_usage=TokenUsage(10, 5))

    def generate_stream(self, messages, **options):
        reply = self.generate(messages, **options)
        yield ChatMessageStreamDelta(reply.content[:8])
        wait_for(text_of(messages[-1]).partition("wait@")[2])
        calls = [
            ChatMessageToolCallStreamDelta(at, call.id, call.type, call.function)
            for at, call in enumerate(reply.tool_calls or [])
        ]
        yield ChatMessageStreamDelta(reply.content[8:], calls, reply.token_usage)


@tool
def stamp(text: str) -> str:
    """Has a side effect.

    Args:
        text: What to stamp.
    """
    witness("stamp", text)
    print(f"ran stamp {text}")
    if text == "bad":
        raise ValueError("that cannot be stamped")
    return f"stamped {text}"


@tool
def hold(path: str) -> str:
    """Waits for a file.

    Args:
        path: The file.
    """
    wait_for(path)
    return "released"


def coder(*lines, **options):
    return CodeAgent([stamp, hold], Lines(lines), additional_authorized_imports=["*"], description="Helps.", **options)


def caller(*lines, **options):
    return ToolCallingAgent(
        [stamp, hold], Lines(lines, True), description="Helps.", max_tool_threads=options.pop("threads", 1), **options
    )


def answer(text):
    return [["final_answer", {"answer": text}]]


@shape
def code():
    return coder("x = stamp('a')\ndef twice(y):\n    return x + y + y", "print(twice('b'))", "final_answer(twice('c'))")


@shape
def tool_calls():
    return caller([["stamp", {"text": "a"}]], [["stamp", {"text": "b"}], ["stamp", {"text": "c"}]], answer("done"))


@shape
def planning():
    return coder("x = 1", "x += 1", "final_answer(x)", planning_interval=2)


@shape
def planning_with_calls():
    return caller([["stamp", {"text": "a"}]], answer("done"), planning_interval=1, stream_outputs=True)


@shape
def errors():
    return coder("SAY I have no code, sorry.", "print('so far')\n1 / 0", "stamp('bad')", "final_answer('recovered')")


@shape
def errors_in_calls():
    return caller(
        "SAY no call", [["missing", {}]], [["stamp", {"wrong": 1}]], [["stamp", {"text": "bad"}]], answer("recovered")
    )


@shape
def max_steps():
    return coder("print(stamp('again'))", max_steps=2)


@shape
def answer_checks():
    def is_not_small(answer, memory, agent):
        witness("check", answer, len(memory.steps))
        return answer != 1

    return coder("final_answer(1)", "final_answer(2)", final_answer_checks=[is_not_small])


@shape
def callbacks():
    def forget(step, agent):
        witness("callback", type(step).__name__, getattr(step, "observations", None), len(agent.memory.steps))
        for earlier in agent.memory.steps[1:-1]:
            earlier.observations = "forgotten"

    registered = dict.fromkeys((ActionStep, PlanningStep, FinalAnswerStep), forget)
    return coder("print(1)", "print(2)", "print(3)", "final_answer(4)", step_callbacks=registered, planning_interval=9)


@shape
def streaming():
    return coder("x = stamp('a')", "final_answer(x)", stream_outputs=True)


@shape
def structured_outputs():
    return coder("x = 2", "final_answer(x * 3)", use_structured_outputs_internally=True, return_full_result=True)


@shape
def seeded_random():
    return coder(
        "import random\nrandom.seed(7)\na = random.random()",
        "b = random.random()",
        "final_answer([a, b, random.random()])",
    )


@shape
def own_run_method():
    class Polite(CodeAgent):
        def run(self, task, **options):
            return f"{super().run(f'Please: {task}', **options)}, thank you"

    return Polite([stamp], Lines(["x = 5", "final_answer(x)"]))


@shape
def managed():
    junior = coder("n = stamp('inner')", "final_answer(n)", name="junior")
    return coder(
        "a = stamp('before')\nb = junior(task='first')\nprint(b)", "final_answer([a, b])", managed_agents=[junior]
    )


@shape
def managed_twice():
    junior = coder("try:\n    visits += 1\nexcept Exception:\n    visits = 1", "final_answer(visits)", name="junior")
    first = "import uuid\nsaid = [junior(task=uuid.uuid4().hex).split()[-1] for _ in 'ab']\nprint(said)"
    return coder(
        first,
        "said.append(junior(task='again').split()[-1])\nprint(said)",
        "final_answer(said)",
        managed_agents=[junior],
    )


@shape
def managed_in_parallel():
    class Late(CodeAgent):
        def __call__(self, task, **options):
            time.sleep(random.SystemRandom().random() / 30)  # so that they start in another order each time
            return super().__call__(task, **options)

    team = [
        Late([], Lines([f"who = {name!r}", "final_answer(who)"]), name=name, description="Helps.")
        for name in ("ann", "bob")
    ]
    asks = [["ann", {"task": "a"}], ["stamp", {"text": "beside"}], ["bob", {"task": "b"}]]
    return caller(asks, answer("done"), managed_agents=team, threads=3)
