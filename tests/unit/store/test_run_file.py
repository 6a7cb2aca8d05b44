"""The text of a .forkpoint file."""

import json
import re
import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from langgraph.types import Command, Send

from forkpoint.errors import ForkpointError, InvalidError, TooLargeError
from forkpoint.masking.keys import Key
from forkpoint.store.run_file import reading, writing
from forkpoint.store.run_file.portable_text import Machine
from forkpoint.store.run_file.reading import RunFileText
from forkpoint.store.run_file.value_writer import LateSecrets
from forkpoint.values.codec import ValueCodec
from tests.support.run_files import EXAMPLES
from tests.support.strategies import VALUES, Colour, Point

DESK = (EXAMPLES / "support-desk.forkpoint").read_text()
HERE, THERE = Machine("/home/a/shop", "/home/a/shop/.venv/bin/python"), Machine("/ci/work", "/usr/bin/python3")


def read(text, machine=HERE):
    return RunFileText("desk.forkpoint", text if isinstance(text, bytes) else text.encode()).contents(machine)


def codec_of(file):
    return ValueCodec(lambda digests, new: {it: file.blobs[it] for it in digests if it in file.blobs})


def with_output(value, late=None):
    file = read(DESK)
    codec = codec_of(file)
    file.main.run.output = codec.encoder().exact(value)
    with codec.blobs.storing() as parts:
        file.blobs.update(item for part in parts for item in part.items())
    return writing.as_bytes(file, HERE, late), file.main.run.output


def output_of(data, machine=HERE):
    file = read(data, machine)
    return codec_of(file).decode(file.main.run.output)


@settings(max_examples=60)
@given(VALUES)
@example(None)
@example({"$type": "@name", "$$": ["@@", "<forkpoint:project>", "<forkpoint:>"], "#": "a\r\n" * 100, "pages": 1})
@example({str(at): list(range(at * 30)) for at in range(40)})
def test_a_value_comes_back_with_the_very_same_cell(value):
    data, cell = with_output(value)
    assert read(data).main.run.output == cell and ascii(output_of(data)) == ascii(value)


def test_messages_and_plain_data_need_no_pickle():
    plain = [b"\0", {1: {2}}, float("inf"), list(Colour), Point(1, 2), Command(goto=Send("to", [AIMessage("hi")]))]
    data, _ = with_output(plain)
    assert b"$pickle" not in data and output_of(data) == plain
    assert [it.name for it in EXAMPLES.iterdir() if "$pickle" in it.read_text()] == ["sales-analyst.forkpoint"]


def test_the_support_desk_is_small_and_legible_and_is_written_the_same_again():
    assert len(DESK) < 40_000 and writing.as_bytes(read(DESK), HERE).decode() == DESK
    assert '"name":"refund","request":{"order":1042,"amount":120}' in DESK and "You work at a support desk." in DESK


@pytest.mark.parametrize("saved", [lambda it: it.replace("\n", "\r\n"), lambda it: "\ufeff" + it, str.strip])
def test_line_ends_and_a_byte_order_mark_change_nothing(saved):
    assert writing.as_bytes(read(saved(DESK)), HERE).decode() == DESK


def test_size_grows_with_what_changed():
    def size(steps):
        said = [f"message {at} " * 20 for at in range(steps)]
        return len(with_output([said[:at] for at in range(steps)])[0]) - len(DESK)

    assert size(600) < 2.4 * size(300)


def test_the_projects_folder_and_its_interpreter_follow_the_reader():
    said = ["see\n/home/a/shop/a.txt", "file:///home/a/shop", HERE.python, "/home/a/shopping", "/x/home/a/shop"]
    data, _ = with_output(said)
    assert output_of(data, THERE) == ["see\n/ci/work/a.txt", "file:///ci/work", THERE.python, *said[3:]]


def test_no_proof_of_a_secret_is_written_nor_a_secret_that_was_learnt_late():
    proof, file = Key(b"k").seal("the value"), read(DESK)
    file.main.run.config = {"configurable": {"key": f"[secret key sealed:{proof}]"}}
    pickled = file.put(f"..{proof}..late-0123..".encode())
    file.main.run.output = json.dumps(["pickle", [pickled], [], ["secret", ["late-0123 ", ["key", proof], ""]]])
    late = LateSecrets(lambda text: text.replace("late-0123", "[secret late]"), values=["late-0123"])
    again = read(data := writing.as_bytes(file, HERE, late))
    assert [
        it for it in (*proof.split(".")[1:], "late-0123") if it.encode() in b"".join([data, *again.blobs.values()])
    ] == []
    assert again.read(again.main.run.output).json() == "[secret late] [secret key]"


@settings(max_examples=40)
@given(st.integers(12, len(DESK.rstrip()) - 1))
def test_a_file_that_is_cut_short_says_so(length):
    with pytest.raises(InvalidError, match="cut short"):
        read(DESK[:length])


BOMB = "@a0 [1,1]\n" + "".join(f'@a{at + 1} ["@a{at}","@a{at}"]\n' for at in range(40))
A_FILE = '{"path":%s,"before":null,"after":null}'


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version":1', '"version":5', "desk.forkpoint is from a newer Forkpoint"),
        ("forkpoint {", "hello {", "not a Forkpoint file"),
        ("\nrun {", "\n<<<<<<< HEAD\nrun {", "merge conflict"),
        ('"folder":"examples"', '"folder":"../x"', "leads out of the project"),
        ('"manifest":"langgraph.json"', '"file":"/etc/x.py"', "leads out of the project"),
        ('"folder"', '"python":"/bin/sh","folder"', "line 2: the agent record has no field 'python'"),
        ("\nend", "\nfile " + A_FILE % json.dumps('"../x"') + "\nend", "leads out of the project"),
        ("\n\n", '\ntest {"strength":"exact","chekcs":[]}\n', "Did you mean 'checks'"),
        ("\n\n", '\ntest {"strength":"behaviour"}\n', "at least one check"),
        ("\n\n", '\ntest {"strength":"behaviour","checks":["true"],"unrecorded":{"*":"live"}}\n', "rule for"),
        ("\nrun {", '\ntest {"strength":"exact"}\nrun {', "belongs at the top"),
        ('"number":3', '"number":33', "must have each step"),
        ('"number":3', '"number":"three"', "number: Input should be a valid integer"),
        ('"state":"@', '"state":"@no', "no earlier record defines @no"),
        ("\nrun {", f"\n{BOMB}run {{", "more than 1 GB"),
        ("\nrun {", "\n@deep " + "[" * 100_000 + "\nrun {", "nested too deep"),
        ("\nend {}", "\nend {}\nend {}", "something follows the end"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(old, new, cause):
    assert old in DESK
    with pytest.raises(InvalidError, match=re.escape(cause)):
        read(DESK.replace(old, new, 1))


def test_a_step_of_a_smolagents_agent_needs_an_agents_state():
    text = (EXAMPLES / "sales-analyst.forkpoint").read_text()
    assert read(text).main.rows[1].kind == "smolagents"
    with pytest.raises(InvalidError, match="has no agent's state"):
        read(text.replace('"system_prompt":', '"prompt":'))


def test_a_file_past_the_limit_is_neither_read_nor_written(monkeypatch):
    file = read(DESK)
    monkeypatch.setattr(reading, "LARGEST_FILE", 1000)
    for work in (lambda: read(DESK), lambda: writing.as_bytes(file, HERE)):
        with pytest.raises(TooLargeError):
            work()


TOKENS = list(re.finditer(r'(?<=:)(?:"(?:[^"\\]|\\.)*"|-?[\d.]+|\[\]|\{\}|null|true|false)', DESK))
NONSENSE = [
    "null",
    "[]",
    "{}",
    '""',
    "-1",
    "1e999",
    "true",
    '"x"',
    "[[]]",
    '{"$pages":[1,2]}',
    '{"$tuple":1}',
    "9" * 30,
]


@settings(max_examples=150)
@given(st.sampled_from(TOKENS), st.sampled_from(NONSENSE))
def test_nonsense_in_any_place_is_read_or_refused_and_never_a_crash(token, nonsense):
    try:
        file = read(DESK[: token.start()] + nonsense + DESK[token.end() :])
    except ForkpointError as error:
        assert "desk.forkpoint" in str(error)
    else:
        assert len([file.read(row.state).json() for row in file.timeline(file.header.run)]) == 10


def test_the_plugin_loads_nothing_else_of_the_library():
    code = "import sys, forkpoint.testing.pytest_plugin; print(*sys.modules)"
    names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = [it for it in names if it.startswith(("forkpoint.", "pydantic", "langgraph"))]
    assert ours == ["forkpoint.testing", "forkpoint.testing.pytest_plugin"]
