"""A run as one HTML file, or as JSON."""

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.product import API_KEY, FORKPOINT, PASTED_KEY, ROOT, environment, replace

MARKUP = '</script><!--<script><img src="http://127.0.0.1:9/x" onerror="document.title=1">'
SECRETS = {"password": "in-the-input-0001", "api_key": "in-the-config-0002", "token": "in-the-context-0003"}

DOCUMENTED = {}
exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/sharing.md").read_text(), re.S)[1], DOCUMENTED)
unpack = DOCUMENTED["unpack"]


@pytest.fixture(scope="module")
def family(product):
    """A run that was given markup and secrets, had a call edited and failed; and its fork."""
    pasted = f"{MARKUP} {PASTED_KEY} {SECRETS['api_key']}"
    run = product.start(
        "sharing",
        {"text": pasted, "password": SECRETS["password"]},
        config={"api_key": SECRETS["api_key"]},
        context={"token": SECRETS["token"]},
        approve={"tools": ["echo"]},
    )
    run.wait("waiting").decide("edit", value={"text": pasted}, reason=pasted).wait("failed")
    product.ask("PUT", f"{run.path}/name", {"name": f"{MARKUP} {PASTED_KEY}"[-70:]})
    product.ask("PUT", f"{run.path}/checkpoints/1/note", {"text": pasted})
    return run, run.fork(2, replace("/text", f"edited {PASTED_KEY}")).wait("waiting")


def test_the_json_has_the_states_that_the_api_shows_and_grows_in_step_with_the_run(product):
    short, long = (product.start("sharing", {"steps": n}, config={"recursion_limit": 999}) for n in (40, 120))
    sizes = [len(product.send("GET", f"{run.wait('finished').path}/export").content) for run in (short, long)]
    export = product.ask("GET", f"{long.path}/export")
    assert (export["format"], export["version"]) == ("forkpoint.export", 1)
    rows = [export["checkpoints"][at] for at in export["runs"][0]["timeline"]]
    assert [row["number"] for row in rows] == list(range(124))
    for number in (0, 17, 18, 123):
        assert unpack(export, rows[number]["state"]) == long.state(number)
    assert unpack(export, export["runs"][0]["output"]) == long.output
    assert [change["path"] for change in rows[40]["changes"]] == ["/said/38", "/story"]
    assert export["runs"][0]["usage"] == long["usage"]
    assert sizes[1] < 3.4 * sizes[0]


def test_no_secret_is_in_a_familys_export(product, family):
    run, fork = family
    export = product.ask("GET", f"{fork.path}/export?family=true")
    assert [it["id"] for it in export["runs"]] == [run.id, fork.id] and export["run"] == fork.id
    assert export["runs"][1]["timeline"][:2] == export["runs"][0]["timeline"][:2]
    text = json.dumps(export)
    assert [secret for secret in (API_KEY, PASTED_KEY, *SECRETS.values()) if secret[:12] in text] == []
    assert "[secret input.password]" in export["runs"][0]["error"]


def test_the_file_opens_offline_and_shows_markup_as_text(chromium, page, family, tmp_path):
    page.goto(f"{family[0].path}/")
    page.click("#export")
    page.check("#export-menu [name=family]")
    with page.expect_download() as download:
        page.click("#export-menu [value=html]")
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    with chromium.new_context(offline=True) as context:
        opened, heard = context.new_page(), []
        opened.on("request", lambda request: heard.append(request.url))
        opened.on("pageerror", lambda error: heard.append(error))
        opened.on("console", lambda message: heard.append(message.text))
        opened.goto(file.as_uri())
        detail = opened.locator("#detail")
        expect(detail).to_contain_text(f"ValueError: {MARKUP}")
        opened.click('[data-checkpoint="1"]')
        expect(detail.locator(".remark")).to_contain_text(MARKUP)
        opened.click('[data-checkpoint="3"]')
        for tab in ("changes", "state", "calls", "logs", "approvals"):
            detail.get_by_role("button", name=tab).click()
            expect(detail).to_contain_text(MARKUP)
        opened.click("#family button >> nth=1")
        opened.click('[data-checkpoint="2"]')
        expect(detail).to_contain_text("edited [secret PASTED_API_KEY]")
        opened.keyboard.press("ArrowDown")
        expect(detail).to_contain_text("pending")
        assert opened.locator("img").count() == 0 and heard == [file.as_uri()]


def test_the_command_writes_a_fork_with_what_it_inherits(product, family, tmp_path):
    command = [*FORKPOINT, "export", family[1].id, "--output=fork.json", f"--data={product.data}"]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True, timeout=90)
    assert done.stdout == "fork.json\n", done.stderr
    export = json.loads((tmp_path / "fork.json").read_text())
    assert [row["run"] for row in export["checkpoints"]] == [family[0].id, family[0].id, family[1].id]
    text = json.dumps(export)
    assert API_KEY not in text and PASTED_KEY not in text  # though the command's environment has neither
    assert "[secret PASTED_API_KEY]" in export["runs"][0]["input"]["text"]


def test_a_wrong_format_or_run_is_refused(product, family):
    assert "Did you mean 'html'" in product.ask("GET", f"{family[0].path}/export?format=htm", expect=422)["detail"]
    assert "There is no run" in product.ask("GET", "/runs/none/export", expect=404)["detail"]
