"""Each of LangChain's stock middleware, set up so that it has something to do."""

from langchain.agents import middleware as stock
from langchain_core import decisions

from generated.world import Model

AT_ONCE = {"initial_delay": 0, "jitter": False}


class Judge(decisions.BaseDecisionModel):
    model: str = "judge"

    @property
    def _provider(self):
        return "generated"

    def _classify(self, state, questions):
        choice = decisions.ChoiceAnswer(type="choice", choice="only", probabilities={"only": 1}, confidence=1)
        answer = choice if "Choice" in str(questions) else decisions.NoulAnswer(type="noul", noul=0.1)
        return decisions.ClassifierResponse(model=self.model, answers=dict.fromkeys(questions, answer))


def helper(world):
    return Model(world=world, model_name="helper")


def workspace(world):
    (folder := world.folder / "workspace").mkdir(exist_ok=True)
    (folder / "a.txt").touch()
    return str(folder)


# Each takes the world and the agent's model.
MAKERS = {
    stock.AutoModeMiddleware: lambda world, model: {"tools": ["act"], "classifier": Judge()},
    stock.ContextEditingMiddleware: lambda world, model: {"edits": [stock.ClearToolUsesEdit(trigger=1, keep=1)]},
    stock.FilesystemFileSearchMiddleware: lambda world, model: {"root_path": workspace(world), "use_ripgrep": False},
    stock.HumanInTheLoopMiddleware: lambda world, model: {
        "interrupt_on": {"act": True},
        "interrupt_mode": world.chance.choice(["batched", "per_call"]),
    },
    stock.LLMToolEmulator: lambda world, model: {"tools": ["peek"], "model": helper(world)},
    stock.LLMToolSelectorMiddleware: lambda world, model: {"model": helper(world)},
    stock.ModelCallLimitMiddleware: lambda world, model: {world.chance.choice(["run_limit", "thread_limit"]): 2},
    stock.ModelFallbackMiddleware: lambda world, model: {"first_model": model},
    stock.ModelRefusalMiddleware: lambda world, model: {},
    stock.ModelRetryMiddleware: lambda world, model: {"max_retries": 1, "on_failure": "error", **AT_ONCE},
    stock.ModelRouterMiddleware: lambda world, model: {
        "choices": {"only": stock.ModelChoice(model=model, criteria="Any task.")},
        "instructions": "Choose.",
        "classifier": Judge(),
    },
    stock.PIIMiddleware: lambda world, model: {"pii_type": "email", "apply_to_tool_results": True},
    stock.ProviderToolSearchMiddleware: lambda world, model: {"searchable_tools": ["act"]},
    stock.ShellToolMiddleware: lambda world, model: {"workspace_root": workspace(world)},
    stock.SummarizationMiddleware: lambda world, model: {
        "model": helper(world),
        "trigger": ("messages", 4),
        "keep": ("messages", 2),
    },
    stock.TodoListMiddleware: lambda world, model: {},
    stock.ToolCallLimitMiddleware: lambda world, model: {world.chance.choice(["run_limit", "thread_limit"]): 2},
    stock.ToolErrorMiddleware: lambda world, model: {"on_error": lambda error, request: f"It failed: {error}"},
    stock.ToolRetryMiddleware: lambda world, model: {"max_retries": 1, **AT_ONCE},
    stock.ToolSearchMiddleware: lambda world, model: {"searchable_tools": ["peek"]},
}

# The call that the model makes to bring one into play.
CALLS = {
    stock.FilesystemFileSearchMiddleware: ("glob_search", {"pattern": "*.txt"}),
    stock.ShellToolMiddleware: ("shell", {"command": "echo shell >> ../effects; echo done"}),
    stock.TodoListMiddleware: ("write_todos", {"todos": [{"content": "Act.", "status": "pending"}]}),
    stock.ToolErrorMiddleware: ("fail", {}),
    stock.ToolRetryMiddleware: ("fail", {}),
    stock.ToolSearchMiddleware: ("tool_search", {"query": "peek"}),
    stock.LLMToolEmulator: ("peek", {}),
}
