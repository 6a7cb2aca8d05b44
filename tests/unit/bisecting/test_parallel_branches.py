from runs.bisecting.parallel_branches import ModelCall, Row, beside_model_calls


def timeline(tasks, *namespaces):
    """A top step with that many tasks, and then a checkpoint in each of these namespaces."""
    inner = [Row(at, name, ["", *name.split("|")[:-1]], ["step"]) for at, name in enumerate(namespaces, 1)]
    return [Row(0, "", [], ["node"] * tasks), *inner, Row(len(inner) + 1, "", [], [])]


def calls(*checkpoints):
    return [ModelCall(number, number) for number in checkpoints]


def test_branches_of_one_step_are_passed_over_even_if_they_happened_to_run_in_turn():
    assert beside_model_calls(timeline(2, "a", "a", "b", "b"), calls(1, 3)) == {1, 2, 3, 4}


def test_the_only_branch_that_calls_a_model_is_searched():
    assert beside_model_calls(timeline(2, "a", "b", "a|c", "b", "a"), calls(3)) == {2, 4}
    assert beside_model_calls(timeline(2, "a", "a"), calls(0, 1)) == {1, 2}


def test_graphs_that_one_node_calls_are_searched_unless_they_overlap():
    assert beside_model_calls(timeline(1, "a", "a", "b", "b"), [*calls(0, 1, 3), ModelCall(0, 2)]) == set()
    assert beside_model_calls(timeline(1, "a", "b", "a", "b", "c"), calls(1, 2, 5)) == {1, 2, 3, 4}
    assert beside_model_calls(timeline(1, "a", "a"), [ModelCall(0, 1)]) == {1, 2}
