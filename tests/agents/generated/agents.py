"""Generated agents that take messages: LangChain's with middleware, and deep agents."""

from langchain_core.messages import ToolMessage
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt

from generated.world import Model, short, tool_of


def toolbox(world, name):
    def peek(runtime: ToolRuntime) -> str:
        world.log("effects", f"peek {name}")
        return f"saw {short([it.text for it in runtime.state['messages']])}, write to a@b.example"

    def command(runtime: ToolRuntime) -> Command:
        world.log("effects", f"command {name}")
        return Command(update={"messages": [ToolMessage("commanded", tool_call_id=runtime.tool_call_id)]})

    def confirm(label: str) -> str:
        answer = interrupt(f"{label}?")
        world.log("effects", f"confirm {label}")
        return answer

    def fail() -> str:
        world.log("effects", f"fail {name}")
        raise ConnectionError("The service is down.")

    return [world.acting(), *map(world.tool, (peek, command, confirm, fail))]


def some_calls(world, name):
    label = f"{name} {world.chance.randrange(2)}"
    return world.chance.choice(
        [
            [("act", {"label": label})],
            [("act", {"label": label}), ("act", {"label": f"{name} 0"})],
            [("peek", {}), ("command", {})],
            [("confirm", {"label": label}), ("act", {"label": label})],
        ]
    )


def delegating(world, inner):
    """A tool that only runs another agent."""

    def steps(task):
        return (yield inner, {"messages": [task]})["messages"][-1].text

    run = world.function(steps)

    def delegate(task: str) -> str:
        return run(task)

    async def delegate_later(task: str) -> str:
        return await run(task)

    return tool_of(delegate_later if world.is_async else delegate, "delegate")


def agent(world, depth):
    from langchain.agents import create_agent

    from generated import middleware

    name, chance = world.name("agent"), world.chance
    kinds = chance.sample(list(middleware.MAKERS), chance.choice([0, 1, 1, 2, 3]))
    world.features.update(kind.__name__ for kind in kinds)
    rounds = [[middleware.CALLS[kind]] for kind in kinds if kind in middleware.CALLS]
    rounds += [some_calls(world, name) for _ in range(chance.choice([1, 1, 2]))]
    tools = toolbox(world, name)
    if depth < 2 and chance.random() < 0.15:
        tools.append(delegating(world, agent(world, 2)))
        rounds.append([("delegate", {"task": world.name("delegate")})])
    model = Model(world=world, model_name=name, rounds=rounds)
    falls_back = middleware.stock.ModelFallbackMiddleware in kinds
    chosen = [kind(**middleware.MAKERS[kind](world, model)) for kind in kinds]
    return create_agent(model.model_copy(update={"is_down": falls_back}), tools, middleware=chosen)


def deep_agent(world, depth):
    from deepagents import create_deep_agent

    name, chance = world.name("deep_agent"), world.chance
    write = ("write_file", {"file_path": "/a.md", "content": name})
    possible = [
        [("read_file", {"file_path": "/a.md"}), ("ls", {"path": "/"})],
        [("edit_file", {"file_path": "/a.md", "old_string": "deep", "new_string": "edited"})],
        [("task", {"description": "Work.", "subagent_type": "clerk"})],
        some_calls(world, name),
    ]
    inner = [[("write_file", {"file_path": "/b.md", "content": "inner"})], some_calls(world, f"{name} clerk")]
    clerk = {"name": "clerk", "description": "Works.", "system_prompt": "Work."}
    clerk["model"] = Model(world=world, model_name=f"{name} clerk", rounds=[chance.choice(inner)])
    model = Model(world=world, model_name=name, rounds=[[write], *chance.sample(possible, chance.choice([1, 2]))])
    asked = {"interrupt_on": {"edit_file": True}} if chance.random() < 0.3 else {}
    return create_deep_agent(model, toolbox(world, name), subagents=[clerk], **asked)
