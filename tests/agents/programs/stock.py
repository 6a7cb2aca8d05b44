"""Stock agents with real clients, built inside `main()`."""

import os
import warnings

from common import effect, record, say

record()
KEY = "a literal" + "-credential-7f3a9c"


def deep():
    from deepagents import create_deep_agent
    from langchain_openai import ChatOpenAI

    def lookup(order: int) -> str:
        """Finds an order."""
        return f"Order {order} is late"

    model = ChatOpenAI(model="m", api_key=KEY, default_headers={"X-Team": f"Bearer {KEY}"}, max_retries=0)
    agent = create_deep_agent(model, [lookup], system_prompt="Dig deep.")
    say(agent.invoke({"messages": [("user", "lookup 5")]}))


def react():
    from langchain_openai import ChatOpenAI
    from langgraph.prebuilt import create_react_agent
    from support import lookup

    with warnings.catch_warnings(action="ignore"):
        agent = create_react_agent(ChatOpenAI(model="m"), [lookup], prompt="React.")
    say(agent.invoke({"messages": [("user", "lookup 6")]}))


def team():
    from smolagents import CodeAgent, OpenAIServerModel, ToolCallingAgent, tool

    @tool
    def lookup(order: int) -> str:
        """Finds an order.

        Args:
            order: its number
        """
        return f"Order {order} has left"

    model = OpenAIServerModel("m", api_base=os.environ["OPENAI_BASE_URL"], api_key=KEY)
    clerk = ToolCallingAgent(
        [lookup], model, max_steps=2, name="clerk", description="Finds orders.", verbosity_level=-1
    )
    manager = ToolCallingAgent([], model, max_steps=2, managed_agents=[clerk], verbosity_level=-1)
    say({"text": manager.run("Ask the clerk")})
    coder = CodeAgent(tools=[lookup], model=model, instructions="Add up.", verbosity_level=-1)
    say({"text": coder.run("Add 2 and 3")})
    say({"text": coder.run("Add 4 and 5", reset=False)})


if __name__ == "__main__":
    effect("stock")
    deep()
    react()
    team()
