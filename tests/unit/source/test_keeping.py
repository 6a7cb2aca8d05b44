"""Which files a process keeps, and what is taken out of them."""

import json
import subprocess
import sys

import pytest

from forkpoint.errors import InvalidError, MissingSecretError
from forkpoint.masking import Secrets, masks, source_text
from forkpoint.masking.keys import Key
from forkpoint.store import source
from forkpoint.values.cells import Cells
from forkpoint.values.stored_value import Value
from tests.support.product import ROOT

KEYS = [Key(b"one")]
VALUE = "zq81-not-for-pages"
PEM = "-----BEGIN PRIVATE KEY-----\r\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\r\n" * 2 + "-----END PRIVATE KEY-----"
PROGRAM = """
import json, os, sys, time
import early, edited
open("edited.py", "a").write("# later")
os.utime("edited.py", (time.time() + 1,) * 2)  # a process knows its start only to 20 ms
from forkpoint.recording.source.loaded_files import LOADED
LOADED.listen([os.getcwd()])
LOADED.add_earlier_modules()
import large
for name in sys.argv[1:]:
    open(name, "rb").read()
open("memory.json", "w").write("[]")
LOADED.is_loading = False
open("upload.txt").read(), open("prompts/late.txt").read()
import lazy
open("lazy.py", "w").write("edited")
kept = {os.path.relpath(path): data.decode() for path, data in LOADED.contents.items()}
print(json.dumps([kept, {os.path.relpath(path): it for path, it in LOADED.left_out.items()}]))
"""


@pytest.mark.parametrize(
    "line",
    [
        'API_KEY = "{}"',
        'api_key: str = "{}"',
        "Client(url=URL, token='{}')",
        'os.environ["SHOP_SECRET"] = "{}"',
        'os.getenv("SHOP_TOKEN", "{}")',
        'Client(api_key=SecretStr("{}"))',
        '{{"Authorization": "Bearer {}"}}',
        'URL = "postgresql://ann:{}@db/shop"',
        "db:\n  password: {}  # for now",
    ],
)
def test_a_literal_that_is_a_secret_is_sealed_and_comes_back(line):
    text = f"x = 1\n{line.format(VALUE)}\nagain = '{VALUE}'\n" if "://" not in line else line.format(VALUE)
    parts = source_text.split(Secrets(KEYS), text, is_python="db:" not in line)
    assert VALUE not in json.dumps(parts) and source_text.joined(Secrets(KEYS), parts) == text
    with pytest.raises(MissingSecretError, match="secret key that this worker does not have"):
        source_text.joined(Secrets([Key(b"other")]), parts)


def test_code_that_only_names_a_secret_stays_readable():
    text = (
        'key = os.getenv("SHOP_API_KEY")\ntoken = data["access_token"]\nsort(key="name")\npassword = ask("Password:")\n'
    )
    assert source_text.split(Secrets(KEYS), text, True) == [text]


def test_a_secret_of_several_lines_moves_no_line():
    text = f'KEY = """{PEM}"""\r\nafter = 1\r\n'
    parts = source_text.split(Secrets(KEYS), text, True)
    assert "MIIE" not in json.dumps(parts) and masks.masked(parts).count("\n") == text.count("\n")
    assert source_text.joined(Secrets(KEYS), parts) == text


def test_a_process_keeps_modules_and_prompts_as_it_loaded_them(tmp_path):
    read = {"rules.md": "r", "memory.json": "{}", ".env": "A=1", "api_keys.yaml": "a: b", "rows.csv": "1"}
    read |= {"utf16.txt": "a\0", ".hidden/a.md": "h"}
    others = {"early.py": "a = 1", "edited.py": "", "large.py": "#" * 600_000, "upload.txt": "u", "lazy.md": "l"}
    others |= {"lazy.py": "open('lazy.md').read()", "prompts/late.txt": "p"}
    for name, text in (read | others).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, *read], cwd=tmp_path, env={"PYTHONPATH": ROOT})
    kept, left_out = json.loads(printed)
    assert kept == {
        it: (read | others)[it] for it in ("early.py", "rules.md", "prompts/late.txt", "lazy.py", "lazy.md")
    }
    assert left_out == {
        "edited.py": "it was saved after the program began, and before the recording did",
        "large.py": "it is larger than 512 KB",
        "api_keys.yaml": "its name says that it may hold secrets",
        "utf16.txt": "it is not text",
    }


@pytest.mark.parametrize("about", [None, "[]", '{"version": 1}', '{"version": 1, "folder": 3}', '{"version": 2}'])
def test_a_source_that_another_machine_has_spoilt_is_refused(about):
    with pytest.raises(InvalidError, match=r"damaged|newer"):
        source.Source.read(Value(["dict", [["about", about], ["files", ["dict", []]]]], Cells(dict)))
