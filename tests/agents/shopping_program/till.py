"""A smolagents agent whose tool has attributes, and changes a module's variables."""

import stockroom
from smolagents import ChatMessage, CodeAgent, Model, Tool


class Sell(Tool):
    name, description, output_type = "sell", "Sells one.", "string"
    inputs = {"name": {"type": "string", "description": "What to sell."}}

    def __init__(self):
        super().__init__()
        self.names = []

    def forward(self, name):
        self.names.append(name)
        return f"{stockroom.sell(name)} {self.names} {stockroom.report()}"


class Script(Model):
    def generate(self, messages, **options):
        code = "sell('tea')" if len(messages) < 3 else "final_answer(sell('jam'))"
        return ChatMessage(role="assistant", content=f"<code>{code}</code>")


def build():
    return CodeAgent([Sell()], Script(), verbosity_level=0)
