"""What a run's large values cost the requests that do not ask for them."""

import random

from tests.support.stored import everything_stored


def said(*texts):
    return {"messages": [{"role": "user", "content": text} for text in texts]}


def listed(run):
    response = run.product.send("GET", f"/runs?text={run.id}")
    assert len(response.content) < 20_000
    return response.json()["items"][0]


def test_a_list_has_small_values_and_names_the_large_ones(product):
    long = random.Random(0).randbytes(60_000).hex()
    small = product.finished("chat", said("Hello"), config={"user": "u1"})
    assert listed(small) == {**small.fields, "omitted": []}

    large = product.finished("chat", said(long, "Hello"), config={"notes": long}, context={"notes": long})
    omitted = ["output", "config", "context"]
    assert listed(large) == {**large.fields, **dict.fromkeys(omitted), "omitted": omitted}
    assert large.output["messages"][0]["content"] == large["context"]["notes"] == long

    repeated = product.finished("chat", said(*[long[:30_000]] * 10, "Hello"))
    assert listed(repeated)["omitted"] == ["output"]


def test_a_secret_at_the_end_of_a_long_input_is_known_in_later_requests(product):
    password, long = "correct-horse-4711-battery", random.Random(1).randbytes(60_000).hex()
    run = product.finished("chat", said(f"{long} postgresql://app:{password}@db/shop", "Hello"))
    for words in ("First", "Second"):
        name = product.ask("PUT", f"{run.path}/name", {"name": f"{words} {password}"})["name"]
        assert name.startswith(f"{words} [secret ")
    assert password.encode() not in everything_stored(product)
