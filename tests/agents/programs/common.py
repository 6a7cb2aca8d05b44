"""What the recorded programs share. Each prints the answers that it got."""

import json
import os

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult


def record():
    if os.environ.get("FORKPOINT_SPOOL"):
        import forkpoint

        forkpoint.record()


def effect(name):
    """Of the program itself, which no fork may repeat."""
    with open(os.environ["EFFECTS"], "a") as file:
        file.write(f"{name}\n")


def say(output):
    print("answer:", json.dumps(output["messages"][-1].content if "messages" in output else output["text"]))


class Echo(BaseChatModel):
    """Calls the tool `lookup` once in each turn, and then repeats all that it was told."""

    @property
    def _llm_type(self):
        return "echo"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        if messages[-1].type == "tool":
            reply = AIMessage(" | ".join(it.text[:60] for it in messages if it.type != "ai"))
        else:
            reply = AIMessage("", tool_calls=[{"name": "lookup", "args": {"order": 7}, "id": f"call{len(messages)}"}])
        return ChatResult(generations=[ChatGeneration(message=reply)])
