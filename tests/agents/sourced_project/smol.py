from smolagents import ChatMessage, CodeAgent, Model, tool


class Coder(Model):
    def generate(self, messages, **options):
        code = "final_answer('gave up')" if "KeyError" in str(messages) else "stock_of('pear')"
        return ChatMessage("assistant", f"<code>{code}</code>")


@tool
def stock_of(item: str) -> int:
    """Counts an item.

    Args:
        item: its name
    """
    return {"apple": 3}[item]


agent = CodeAgent([stock_of], Coder(), verbosity_level=0)
