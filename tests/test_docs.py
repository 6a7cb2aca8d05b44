"""Whatever a user can type is in the docs."""

import re

from debugger.commands.main import parser
from tests.support.product import ROOT

MANUAL = "\n".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))


def test_every_command_and_flag_is_documented():
    commands = next(action for action in parser()._actions if action.dest == "command").choices
    flags = {flag for command in commands.values() for flag in re.findall(r"--[\w-]+", command.format_help())}
    assert [word for word in (*commands, *(flags - {"--help"})) if f"`{word}" not in MANUAL] == []


def test_every_setting_is_documented():
    sources = [
        path.read_text() for folder in ("debugger", "runs", "examples") for path in (ROOT / folder).rglob("*.py")
    ]
    settings = {name for source in sources for name in re.findall(r'environ\.get\("(FORKPOINT_\w+)', source)}
    assert settings == set(re.findall(r"^\| `(FORKPOINT_\w+)`", MANUAL, re.M))


def test_every_route_is_documented(product):
    paths = product.ask("GET", "/openapi.json")["paths"]
    routes = {f"{method.upper()} {path.removeprefix('/api/v1')}" for path in paths for method in paths[path]}
    documented = re.findall(r"^\| `([A-Z]+ /[\w/]+)", MANUAL, re.M)
    assert {route.replace("{key}", "ID").replace("{number}", "N") for route in routes} == set(documented)


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)#]+)", page.read_text())]
    assert links and [link for page, link in links if not (page.parent / link).is_file()] == []
