"""A ToolCallingAgent that books a room on the wrong coast.

It searches for "Portland" with no state, and gets Oregon. Fork from the checkpoint after the first
`think`, and change the `city` in `action` to "Portland, Maine".
"""

import re

from example_models import LABEL, Prompt, Reply, agent_model
from smolagents import ToolCallingAgent, tool

__forkpoint_label__ = LABEL
__forkpoint_input__ = {"task": "Book the cheapest hotel in Portland, Maine, for 2 nights."}

HOTELS = {
    "Portland, Oregon": {"Rose City Inn": 129, "Willamette Lodge": 164},
    "Portland, Maine": {"Casco Bay House": 175, "Old Port Rooms": 142},
    "Boston, Massachusetts": {"Back Bay Hotel": 240, "Harbor Hostel": 88},
}


@tool  # type: ignore[untyped-decorator]
def find_hotels(city: str) -> str:
    """Lists a city's hotels with their price for one night.

    Args:
        city: The city, with its state if you know it.
    """
    place = next((place for place in HOTELS if place.lower().startswith(city.lower().strip())), None)
    return (
        "\n".join(f"{hotel} ({place}): ${price}" for hotel, price in HOTELS[place].items()) if place else "No hotels."
    )


@tool  # type: ignore[untyped-decorator]
def book(hotel: str, nights: int) -> str:
    """Books a room.

    Args:
        hotel: The hotel's name.
        nights: How many nights.
    """
    for place, hotels in HOTELS.items():
        if hotel in hotels:
            print(f"bookings: reserved {hotel}")
            return f"Booked {hotel} in {place}, {nights} nights for ${hotels[hotel] * nights}."
    raise ValueError(f"There is no hotel called {hotel}.")


def script(prompt: Prompt) -> Reply:
    task = [text for _, text in prompt if text.startswith("New task:")][-1]
    last = prompt[-1][1]
    if last == task:
        city = re.search(r"\bin ([A-Z]\w+)", task)
        return Reply("I will look for hotels first.", "find_hotels", {"city": city[1] if city else "Portland"})
    if offers := re.findall(r"^(.+) \(.+\): \$(\d+)$", last, re.M):
        hotel = (min if "cheap" in task else max)(offers, key=lambda offer: int(offer[1]))[0]
        nights = re.search(r"(\d+) night", task)
        return Reply(f"{hotel} fits best.", "book", {"hotel": hotel, "nights": int(nights[1]) if nights else 1})
    booked = re.search(r"Booked .*", last)
    return Reply("That is all.", "final_answer", {"answer": booked[0] if booked else "I could not book a room."})


agent = ToolCallingAgent([find_hotels, book], agent_model(script), stream_outputs=True, max_steps=6)
