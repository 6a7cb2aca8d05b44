"""smolagents agents with a callback on the answer, a picture for a result, and a member that is called twice."""

import threading

from agent_shapes import Lines
from graph_shapes import chain
from PIL import Image
from smolagents import CodeAgent, ToolCallingAgent, tool
from smolagents.memory import FinalAnswerStep


def running(agent):
    return chain(("solve", lambda state: {"trail": [str(agent.run("Work."))]}))


def stamped_agent():
    def stamp(step, agent):
        print("ran callback")
        step.output = f"{step.output} EUR"

    return CodeAgent([], Lines(["final_answer(30)"]), step_callbacks={FinalAnswerStep: stamp})


def stamped(settings):
    return running(stamped_agent())


def drawing(settings):
    @tool
    def draw(colour: str) -> Image.Image:
        """Draws.

        Args:
            colour: of the picture
        """
        print("ran draw")
        return Image.new("RGB", (4, 2), colour)

    @tool
    def read(picture: object) -> str:
        """Reads a pixel.

        Args:
            picture: to read
        """
        print("ran read")
        return str(picture.getpixel((0, 0)))

    read.inputs["picture"]["type"] = "any"
    calls = [[["draw", {"colour": "red"}]], [["read", {"picture": "image.png"}]], [["final_answer", {"answer": "ok"}]]]
    agent = ToolCallingAgent([draw, read], Lines(calls, calls_tools=True))

    def solve(state):
        agent.run("Work.")
        return {"trail": [step.observations for step in agent.memory.steps[1:]]}

    return chain(("solve", solve))


def scouting(settings):
    """With two threads, neither call goes on until both have begun."""
    both = threading.Barrier(settings["threads"])

    class Meeting(Lines):
        def generate(self, messages, **options):
            both.wait(60)
            return super().generate(messages, **options)

    done = [["final_answer", {"answer": "done"}]]
    scout = ToolCallingAgent([], Meeting([done], calls_tools=True), name="scout", description="Scouts.")
    model = Lines([[["scout", {"task": "Oslo"}], ["scout", {"task": "Rome"}]], done], calls_tools=True)
    return running(ToolCallingAgent([], model, managed_agents=[scout], max_tool_threads=settings["threads"]))
