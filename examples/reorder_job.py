"""One job for two agents, reorder_graph.py and reorder_agent.py, so that the two styles can be compared.

Their scripted model varies, as a real one does. More often than not it overlooks the lamps that are already on their
way, and orders 38 where 13 would do. It seldom does once the question says to count what is "on order".
"""

import random
import re

from example_models import Prompt

QUESTION = "How many lamps should we reorder?"
STOCK = {"lamp": (50, 12, 25), "desk": (20, 4, 10)}

# A fork of a smolagents agent has its parent's random state, so `random.random` would draw the same in every fork.
_chance = random.SystemRandom()


def levels(item: str) -> dict[str, int]:
    return dict(zip(("target", "on_hand", "on_order"), STOCK.get(item, (0, 0, 0)), strict=True))


def item_in(prompt: Prompt) -> str:
    return "desk" if "desk" in _asked(prompt) else "lamp"


def answer_to(prompt: Prompt) -> str | None:
    """None until the last message has the stock levels."""
    found = {name: int(count) for name, count in re.findall(r"(target|on_hand|on_order)\W+(\d+)", prompt[-1][1])}
    if len(found) < 3:
        return None
    is_careful = _chance.random() < (0.95 if "on order" in _asked(prompt) else 0.3)
    return f"Reorder {found['target'] - found['on_hand'] - found['on_order'] * is_careful} {item_in(prompt)}s."


def _asked(prompt: Prompt) -> str:
    return " ".join(text for role, text in prompt if role in ("human", "user")).lower()
