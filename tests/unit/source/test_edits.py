"""An override becomes a diff that applies, and after which the program's own string has the new value."""

import inspect
import json
import subprocess
import textwrap
import tomllib

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from runs.source.edits import places
from runs.source.edits.suggestions import suggested

AWKWARD = "say \"hi\" and 'bye', \\n is no {line}\n  é\ttab \"\"\" ''' \\"
PYTHON = {
    "double": 'P = "You are curt. Go."\n',
    "single": "P = 'You are curt. Go.'  # You are curt.\n",
    "escapes": 'P = "\\x59ou are \\u0063urt.\\tGo.\\N{BULLET} \\d"\n',
    "raw": 'P = r"\\d+ You are curt. Go."\n',
    "triple": 'P = """First.\nYou are curt."""\n',
    "continued": 'P = """\\\nYou are cu\\\nrt. Go."""\n',
    "concatenated": 'P = (\n    "You are cu"\n    "rt. Go."\n    "Now."\n)\n',
    "mixed": "name = 1\nP = (\n    f'{name}: You are c'  # why\n    r\"urt. Go.\"\n)\n",
    "plus": 'P = "You are c" + \\\n    "urt. Go."\n',
    "f-string": "name = {'}': 1}\nP = f\"{name['}']:>{3}} {{x}} You are curt. Go.\"\n",
    "dedent": 'P = dedent("""\n    First.\n\n    You are curt.\n      Go.\n    """)\n',
    "dedent later": 'T = """\n    You are curt.\n    Go.\n"""\nP = dedent(T)\n',
    "docstring": 'def f():\n    """You are curt.\n\n    Args:\n        a: b\n    """\nP = getdoc(f)\n',
    "format": 'T = "{who} {{x}} You are curt. Go."\nP = T.format(who="Ann")\n',
    "crlf": 'x = 1\r\nP = """First.\r\nYou are curt.\r\nGo."""\r\n',
    "bom, no last newline": '\ufeffé = "é"; P = "é You are curt."',
}
FILES = {
    "a b.md": ("# Title\n\nYou are curt.\nGo.", str),
    "crlf.txt": ("First.\r\nYou are curt.\r\n", lambda it: it.replace("\r\n", "\n")),
    "p.j2": ("Hello {{ name }}.\nYou are curt.\n", str),
    "block.yaml": ("a: 1\np: |\n  First.\n  You are curt.\nz: 2\n", lambda it: yaml.safe_load(it)["p"]),
    "folded.yaml": ("p: >\r\n  You are\r\n  curt. Go.\r\n\r\nz: 2\r\n", lambda it: yaml.safe_load(it)["p"]),
    "plain.yml": ("p: You are curt. Go.  # why\n", lambda it: yaml.safe_load(it)["p"]),
    "quoted.yaml": ("p: 'It''s so. You are curt.'\n", lambda it: yaml.safe_load(it)["p"]),
    "p.json": ('{\n\t"p": "a\\/b You are curt."\n}\n', lambda it: json.loads(it)["p"]),
    "p.toml": ("p = 'C:\\ You are curt.'\n", lambda it: tomllib.loads(it)["p"]),
}


def value_of(source):
    names = {"dedent": textwrap.dedent, "getdoc": inspect.getdoc}
    exec(compile(source.encode(), "agent.py", "exec"), names)
    return names["P"]


CASES = {name: ("agent.py", it, value_of) for name, it in PYTHON.items()} | {k: (k, *it) for k, it in FILES.items()}


def replace(old, new):
    return {"replace": {"old": old, "new": new}}


def applied(folder, files, patch, command=("git", "apply")):
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    subprocess.run(command, cwd=folder, input=patch.encode(), check=True, capture_output=True)
    return {name: (folder / name).read_bytes().decode() for name in files}


@pytest.mark.filterwarnings("ignore:.*invalid escape")
@pytest.mark.parametrize("case", CASES)
def test_the_diff_applies_and_gives_the_new_value(case, tmp_path):
    name, source, read = CASES[case]
    for new in ("You are warm.", "You are curt.\nBe brief.", "Hello. You are curt.", AWKWARD.replace("\t", "")):
        found = suggested("", {name: source}, [replace("You are curt.", new)], [])
        after = applied(tmp_path, {name: source}, found.patch)[name]
        assert read(after) == read(source).replace("You are curt.", new), after
        assert "\r" not in source or "\n" not in after.replace("\r\n", "")
    (place,) = found.items[0].places
    assert place.diff == found.patch and place.text in source and "are" in place.text


@pytest.mark.filterwarnings("ignore:.*invalid escape")
@settings(max_examples=150)
@given(st.sampled_from(sorted(CASES)), st.text("ab \n\t\r\"'\\{}#:é\0\u2028", max_size=8), st.integers(0, 13))
def test_any_text_is_written_right_or_not_at_all(case, added, at):
    (name, source, read), old = CASES[case], "You are curt."
    new = old[:at] + added + old[at + 3 :]
    has_margins = case.startswith(("dedent", "docstring"))
    for place in places.of_replacement({name: source}, old, new) if new != old else ():
        wanted = read(source).replace(old, new)
        if (changed := place.changed()) is None:
            assert has_margins or name.endswith(("yaml", "yml"))
        elif has_margins or read is FILES["crlf.txt"][1]:  # those change white space by themselves
            assert read(changed).split() == wanted.split()
        else:
            assert read(changed) == wanted


def test_a_small_change_keeps_the_layout():
    (place,) = places.of_replacement({"a.py": PYTHON["dedent"]}, "curt.\n  Go.", "curt.\n  Stay.\nHere.")
    assert place.line == 4 and place.changed() == PYTHON["dedent"].replace("Go.", "Stay.\n    Here.")
    (place,) = places.of_replacement({"a.yaml": FILES["block.yaml"][0]}, "curt.", "warm.\nVery.")
    assert place.line == 4 and place.changed() == FILES["block.yaml"][0].replace("curt.", "warm.\n  Very.")


def test_a_docstring_is_found_though_its_lines_were_joined():
    source = 'def f():\n    """Refunds an order,\n    at once.\n    """\n'
    (place,) = places.of_replacement({"a.py": source}, "order, at once.", "order, after asking.")
    assert place.changed() == source.replace("at once", "after asking")


@pytest.mark.parametrize(
    "source", ['f"Help {name} today. Be curt."', '"Help {name} today. Be curt."', 'x + " today. Be curt."']
)
def test_words_beside_a_field_are_found_and_those_inside_it_are_not(source):
    source = f"P = {source}"
    (place,) = places.of_replacement({"a.py": source}, "Help Ann today. Be curt.", "Help Ann today. Be warm.")
    assert place.changed() == source.replace("curt", "warm") and "filled in" in place.match.note
    assert places.of_replacement({"a.py": source}, "Help Ann today.", "Help Bob today.") == []


def test_changes_are_made_in_order_and_only_where_there_is_one_place(tmp_path):
    files = {"a.py": 'M = "openai:small-1"\nP = "Be curt."\nQ = "twice"\n', "b.md": "twice\nBe kind.\n"}
    wanted = [replace("curt", "warm"), replace("warm.", "warm!"), {"model": "big-2"}, replace("twice", "once")]
    wanted += [replace("Thought:", "Idea:"), replace("Be rude.", "Be kind."), replace("Be", "Be kind")]
    found = suggested("", files, wanted[:-1], [("model", "small-1")])
    after = applied(tmp_path, files, found.patch, ("patch", "-p1"))
    assert after == {**files, "a.py": 'M = "openai:big-2"\nP = "Be warm!"\nQ = "twice"\n'} and found.patched == 3
    _, chained, _, twice, nowhere, done = found.items
    assert [(it.file, it.line) for it in twice.places] == [("a.py", 3), ("b.md", 1)] and "2 places" in twice.note
    assert "earlier override" in chained.note and "library's own" in nowhere.note and "b.md:2" in done.note
    assert [it.file for it in suggested("", files, wanted[-1:], []).items[0].places] == ["a.py"]


def test_another_provider_is_written_only_where_the_literal_names_one():
    files = {"a.py": 'A = "openai:small-1"\nB = ChatOpenAI(model="small-1")\n'}
    named, bare = suggested("", files, [{"model": "c", "provider": "anthropic"}], [("", "small-1")]).items[0].places
    assert '+A = "anthropic:c"' in named.diff and not bare.diff and "class of anthropic" in bare.note


def test_a_diff_never_has_a_mask_for_a_line_of_the_file(tmp_path):
    real = 'KEY = "real"\nx = 1\nP = "Be curt."\ny = 2\nz = 3\n'
    masked = real.replace("real", "[secret KEY #123456]")
    found = suggested("", {"a.py": masked}, [replace("curt", "warm")], [])
    assert applied(tmp_path, {"a.py": real}, found.patch) == {"a.py": real.replace("curt", "warm")}
    found = suggested("", {"a.py": masked.replace("x = 1\n", "")}, [replace("curt", "warm")], [])
    assert not found.patch and "by hand" in found.items[0].places[0].note


@pytest.mark.parametrize(("rest", "lines"), [("", [3]), ("Q = __doc__\n", [2, 3])])
def test_a_modules_docstring_counts_only_if_the_code_reads_it(rest, lines):
    source = f'# a\n"""It says: You are curt."""\nP = "You are curt."\n{rest}'
    assert [it.line for it in places.of_replacement({"a.py": source}, "curt", "warm")] == lines
