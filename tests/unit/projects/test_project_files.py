"""langgraph.json and .env, as people save them."""

import json

import pytest

from forkpoint.errors import LoadError
from forkpoint.hosting.projects import environment, targets

MANIFEST = '{\n  "graphs": {"my agent": "./app/new.py:graph"},\n  "env": ".env"\n}\n'
ENV = 'A=plain\n\n# a comment\nexport B="two words"\nC=\'x#y\' # why\nD = C:\\new\\temp\nE="${A}/more"\n'
SAVED = {
    "as typed": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: f"\n\n{text}\n\n".encode(),
}


def target_of(folder, manifest):
    (folder / "langgraph.json").write_bytes(manifest if isinstance(manifest, bytes) else manifest.encode())
    (target,) = targets.resolve([str(folder)], "python")
    return target


@pytest.mark.parametrize("saved", SAVED)
def test_both_files_read_the_same_however_they_were_saved(tmp_path, saved):
    (tmp_path / ".env").write_bytes(SAVED[saved](ENV))
    target = target_of(tmp_path, SAVED[saved](MANIFEST))
    variables = environment.of(target).variables
    assert (target.name, target.source, target.attribute) == ("my agent", f"{tmp_path}/app/new.py", "graph")
    assert [variables[name] for name in "ABCDE"] == ["plain", "two words", "x#y", "C:\\new\\temp", "plain/more"]


@pytest.mark.parametrize("path", [r".\\app\\new.py", r".\app\new.py", r"app\new.py", " app/new.py "])
def test_a_path_may_have_backslashes(tmp_path, path):
    assert target_of(tmp_path, MANIFEST.replace("./app/new.py", path)).source == f"{tmp_path}/app/new.py"


def test_env_may_be_an_object(tmp_path):
    target = target_of(tmp_path, json.dumps({"graphs": {"a": "a.py:graph"}, "env": {"WORD": "x", "COUNT": 3}}))
    assert environment.of(target).variables.items() >= {"WORD": "x", "COUNT": "3"}.items()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (MANIFEST.replace('".env"', '".env",'), "line [34].*no comma after the last"),
        (MANIFEST.replace('  "env"', '  // keys\n  "env"'), "line 3.*no comments"),
        (MANIFEST.replace('"env"', "'env'"), "line 3.*double quotes"),
        (MANIFEST.replace('"env"', '"graphs"'), "lines 2 and 3.*given twice"),
        (MANIFEST.replace("my", "é").encode("latin-1"), "line 2.*not UTF-8"),
        (MANIFEST.encode("utf-16"), "line 1.*Save the file as UTF-8"),
        (MANIFEST.encode("utf-16-le"), "line 1.*Save the file as UTF-8"),
        ('{"graphs": {}}', "names no graphs"),
        ('{"graphs": {"a": {"description": "x"}}}', "'a' needs a path"),
        ("", "line 1.*is empty"),
        (f"```json\n{MANIFEST}```", "line 1.*Markdown fence"),
    ],
)
def test_a_manifest_that_is_unclear_names_the_line_and_the_cause(tmp_path, text, reason):
    with pytest.raises(LoadError, match=reason):
        target_of(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('A=1\n\nB="open\nC=2\n', "line 3: a quote is not closed"),
        ("A=1\nB: 2\n", "line 2: it is not NAME=value"),
        ("A=1\nsk-pasted-alone\n", "line 2: it is not NAME=value"),
        ("A=“curly”\n", "line 1: the curly quotes"),
    ],
)
def test_an_env_file_that_is_unclear_names_the_line_and_the_cause_but_no_value(tmp_path, text, reason):
    (tmp_path / ".env").write_text(text)
    with pytest.raises(LoadError, match=reason) as raised:
        environment.read(tmp_path / ".env")
    assert "sk-" not in str(raised.value)
