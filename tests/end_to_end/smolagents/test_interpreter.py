"""Forks of smolagents agents: the interpreter comes back whole, and edits reach the model."""

import pytest

from tests.support.product import add, remove, replace

MAKE = """
import datetime, random, re
import numpy as np, pandas as pd
from collections import Counter
from PIL import Image
rate = 2
items = [1]
alias = items
def scaled(x):
    return x * rate
shifted = lambda x: x + rate
class Account:
    def __init__(self, balance):
        self.balance = balance
    def with_interest(self):
        return scaled(self.balance)
account = Account(10)
table = pd.DataFrame({"a": [1, 2]})
array = np.arange(3)
picture = Image.new("RGB", (3, 2), "blue")
day = datetime.date(2024, 1, 2)
mark = stamp
np.random.seed(3)
random.seed(3)
print("rate is", rate)
"""
USE = """
alias.append(5)
final_answer([scaled(3), shifted(3), items, account.with_interest(), isinstance(account, Account),
    int(table["a"].sum()), int(array.sum()), list(picture.getpixel((0, 0))), day.year, mark("x"),
    random.random(), float(np.random.rand()), len(Counter("aab")), re.sub("a", "b", "a")])
"""


@pytest.fixture(scope="module")
def made(product):
    return product.finished("smol", {"task": "Work."}, config={"code": [MAKE, USE]})


def test_the_whole_interpreter_comes_back_in_a_new_process(made):
    assert made.output[:4] == [6, 5, [1, 5], 20]
    assert made.fork(2).wait("finished").output == made.fork(3).wait("finished").output == made.output


def test_restored_functions_and_aliases_see_an_edit(made):
    edits = replace("/variables/rate", 10), add("/variables/items/-", 4), replace("/variables/account/balance", 7)
    fork = made.fork(2, *edits, replace("/variables/table/rows/0/0", 100), replace("/variables/array/values/0", 9))
    assert fork.wait("finished").output == [30, 13, [1, 4, 5], 70, True, 102, 12, *made.output[7:]]


def test_an_edit_changes_nothing_else_that_is_shown(made):
    expected = made.state(2)
    expected["variables"]["rate"] = 10
    assert made.fork(2, replace("/variables/rate", 10), paused=True).state(2) == expected


def test_the_preview_says_when_the_model_still_sees_an_old_value(made):
    assert "still sees the old value of rate" in made.preview(2, replace("/variables/rate", 10))["warnings"][0]
    assert made.preview(2, replace("/variables/account/balance", 7))["warnings"] == []


def test_what_cannot_be_restored_is_listed_and_raises_if_used(coder):
    make = "import tempfile\ngen1 = (n for n in range(3))\ngen2 = [7]\n"
    make += "held = {'file': tempfile.TemporaryFile(), 'name': 'kept'}\npass"
    parent = coder(make, "print(held['name'])\nprint(list(gen1))", "final_answer('end')").wait("finished")
    assert parent.preview(2)["lost"] == [
        {"path": "/variables/gen1", "type": "generator"},
        {"path": "/variables/held/file", "type": "BufferedRandom"},
    ]
    step = parent.fork(2).wait("finished").state(4)["memory"][-1]
    assert "kept" in step["observations"] and "This generator could not be restored" in step["error"]["message"]


def test_a_view_that_comes_back_as_a_copy_is_named(coder):
    parent = coder(
        "import numpy\nwhole = numpy.arange(4)\npart = whole[:2]\nd = {}\nkeys = d.keys()", "final_answer(1)"
    ).wait("finished")
    assert [note.split()[0] for note in parent.preview(2)["warnings"]] == ["part", "keys"]


def test_edited_code_runs_and_is_what_the_model_sees_next(coder):
    parent = coder("x = 1", "final_answer(x)").wait("finished")
    fork = parent.fork(1, replace("/action", "x = 'changed'")).wait("finished")
    assert fork.output == "changed"
    assert fork.state(2)["memory"][-1]["model_output"] == "Thought: Next.\n<code>\nx = 'changed'\n</code>"
    assert [call["checkpoint"] for call in fork.calls()] == [2]


def test_a_reply_with_no_code_can_be_given_some(coder):
    parent = coder("SAY I have no code.", "final_answer('gave up')").wait("finished")
    assert parent.state(1)["action"] is None
    assert parent.fork(1, replace("/action", "final_answer('helped')")).wait("finished").output == "helped"


@pytest.mark.parametrize("path", ["/task", "/system_prompt", "/memory/0/task", "/memory/1/observations"])
def test_edited_text_is_in_the_next_prompt(coder, path):
    parent = coder("x = 1", "final_answer(x)").wait("finished")
    assert parent.fork(2, replace(path, "EDITED")).wait("finished").output == "EDITED"


def test_a_step_can_be_removed_from_memory(coder):
    run = coder("print(stamp('a'))", "final_answer(1)").wait("finished")
    fork = run.fork(2, remove("/memory/1"), tools="reuse").wait("finished")
    assert "ran stamp a" in fork.logs()


@pytest.mark.parametrize(
    ("number", "edit", "reason"),
    [
        (2, replace("/action", "x = 2"), "nothing is about to run here"),
        (1, replace("/action", ""), "Python code"),
        (1, replace("/action", "print('</code>')"), "ends a block of code"),
        (2, replace("/task", 5), "holds str"),
        (2, remove("/memory"), "must keep its memory"),
        (2, add("/variable", {}), "Did you mean 'variables'"),
        (2, replace("/variables/scaled/source", "def scaled(): pass"), "cannot be made from JSON"),
    ],
)
def test_an_edit_that_does_not_apply_is_refused(made, number, edit, reason):
    detail = made.refusal(number, edit)
    assert edit["path"] in detail and reason in detail


def test_images_errors_and_given_variables_are_shown_and_restored(product):
    code = ["from PIL import Image\npicture = Image.new('RGB', (given, 2))\n1 / 0", "final_answer(picture)"]
    parent = product.finished("smol", {"task": "Draw.", "additional_args": {"given": 5}}, config={"code": code})
    assert parent.state(2)["memory"][-1]["error"]["$type"] == "AgentExecutionError"
    assert parent.output["size"] == parent.fork(5).wait("finished").output["size"] == [5, 2]
    assert parent.fork(0, replace("/variables/given", 9)).wait("finished").output["size"] == [9, 2]


def test_a_manager_goes_on_without_repeating_its_calls(product):
    parent = product.finished("smol", {"task": "Work."}, config={"shape": "managed"})
    inside = next(row["number"] for row in parent.checkpoints() if row["scope"] == ["junior"] and row["ran"] == ["act"])
    fork = parent.fork(inside, replace("/variables/n", "forged")).wait("finished")
    assert fork.output[0] == "stamped before" and fork.output[1].endswith("forged")
    assert [(call["name"], call["source"]) for call in fork.calls() if call["kind"] == "tool"] == [
        ("stamp", "recorded")
    ]
