"""Whatever a user can type is in the docs."""

import re

from debugger.commands.main import parser
from tests.support.product import ROOT

MANUAL = "\n".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
SOURCE = ("debugger", "forkpoint", "runs", "examples")


def test_every_command_and_flag_is_documented():
    commands = next(action for action in parser()._actions if action.dest == "command").choices
    flags = {flag for command in commands.values() for flag in re.findall(r"--[\w-]+", command.format_help())}
    assert [word for word in (*commands, *(flags - {"--help"})) if f"`{word}" not in MANUAL] == []


def test_every_setting_is_documented():
    """However it is read, its name is spelt out somewhere. Those between our own processes start with `_`."""
    files = [path for folder in SOURCE for path in (ROOT / folder).rglob("*.py")]
    files += [ROOT / "manage.py", *(ROOT / "scripts").iterdir()]
    settings = {name for path in files for name in re.findall(r"\bFORKPOINT_\w+", path.read_text())}
    assert settings == set(re.findall(r"^\| `(FORKPOINT_\w+)`", (ROOT / "docs/commands.md").read_text(), re.M))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        (page.parent / (file or page.name), anchor)
        for page in pages
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert links and [file for file, _ in links if not file.is_file()] == []
    assert [(file.name, anchor) for file, anchor in links if anchor and anchor not in anchors(file)] == []
