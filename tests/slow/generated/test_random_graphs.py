"""Forks of forks of random graphs, with arithmetic as the oracle."""

import functools

from arithmetic import mix
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.product import replace

PLANS = st.recursive(
    st.lists(st.integers(0, 99), min_size=1, max_size=2),
    lambda inner: st.lists(
        st.integers(0, 99) | st.tuples(st.sampled_from(["node", "function"]), inner), min_size=2, max_size=3
    ),
    max_leaves=4,
)


def numbers_of(plan, prefix="n"):
    for at, item in enumerate(plan):
        yield from [(f"{prefix}{at}", item)] if isinstance(item, int) else numbers_of(item[1], f"{prefix}{at}_")


@settings(max_examples=15)
@given(PLANS, st.data())
def test_forks_of_forks_of_random_graphs_compute_what_arithmetic_says(product, plan, data):
    run, numbers = (
        product.finished("case", {"value": 1}, config={"case": "arithmetic.planned", "plan": plan}),
        dict(numbers_of(plan)),
    )
    assert run.output["value"] == functools.reduce(mix, numbers.values(), 1)
    for _ in range(3):
        rows = run.checkpoints()
        number, value = data.draw(st.integers(0, len(rows) - 1)), data.draw(st.integers(0, 999))
        left = [numbers[name] for row in rows[number + 1 :] for name in row["ran"] if name in numbers]
        run = run.fork(number, replace("/value", value)).wait("finished")
        assert run.output["value"] == functools.reduce(mix, left, value)
