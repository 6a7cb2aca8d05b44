"""A run's files are part of its checkpoints, and a fork has files of its own."""

import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import filing
from tests.support.filing import bare, contents, download, exactly, listed, start
from tests.support.product import API_KEY, ROOT, replace

TWO = replace("/word", "two")
OLD = {"notes.txt": "old\n", "gone.txt": "gone\n", "kept.txt": "kept\n"}
STEPS = (
    "see(look()); append('notes.txt', word); os.mkdir('out'); append('out/a.txt', word)",
    "see(look()); append('notes.txt', word); os.remove('gone.txt'); os.rename('out', 'moved'); append('late', word)",
    "see(look())",
)


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    with filing.served(tmp_path_factory.mktemp("files")) as running:
        yield running


@pytest.fixture(scope="module")
def run(product):
    return start(product, *STEPS, files=OLD).wait("finished")


def test_an_original_writes_the_real_folder_and_each_checkpoint_has_its_files(run, tmp_path):
    assert run.output["seen"] == bare(tmp_path, *STEPS, files=OLD) and contents(run.folder) == contents(tmp_path)
    first = run.before("step1")
    assert listed(run, run.before("step0")) == {}
    assert {name: it["change"] for name, it in listed(run, first).items()} == {
        "notes.txt": "changed",
        "out": "created",
        "out/a.txt": "created",
    }
    assert {name: (it["change"], it["changed_at"] - first) for name, it in listed(run).items()} == {
        "gone.txt": ("deleted", 1),
        "late": ("created", 1),
        "notes.txt": ("changed", 1),
        "moved": ("created", 1),
        "moved/a.txt": ("created", 1),
    }
    assert download(run, "notes.txt", first).text == "old\none\n"
    assert download(run, "gone.txt", original=True).text == "gone\n" and download(run, "gone.txt").status_code == 404


def test_a_fork_sees_the_files_of_its_checkpoint_and_changes_no_real_one(run, tmp_path):
    before, recorded = exactly(run.folder), listed(run)
    fork = run.fork(run.before("step1"), TWO).wait("finished")
    seen = bare(tmp_path, STEPS[0], files=OLD) + bare(tmp_path, *STEPS[1:], word="two")
    assert fork.output["seen"] == seen and download(fork, "notes.txt").content == contents(tmp_path)["notes.txt"]
    assert fork.fork(fork.before("step2")).wait("finished").output["seen"] == seen
    assert fork.fork(fork.before("step0")).wait("finished").output == run.output
    assert exactly(run.folder) == before and listed(run) == recorded


def test_a_reused_call_appends_to_the_forks_own_file_and_adds_its_rows(product, tmp_path):
    code = "append('log.txt', 'tool'); sql('a.db', 'insert into t values (2, 2)'); append('made.txt', 'made')"
    steps = (
        "append('log.txt', word); sql('a.db', 'create table t (id integer primary key, x)')",
        f"sql('a.db', 'insert into t values (1, ?)', word); append('log.txt', word); run_code.invoke({code!r})",
        "see(look()); see(sql('a.db', 'select * from t'))",
    )
    run = start(product, *steps).wait("finished")
    before = exactly(run.folder)
    fork = run.fork(run.before("step0"), TWO).wait("finished")
    assert [it["source"] for it in fork.calls()] == ["recorded"] and fork["warnings"] == []
    assert fork.output["seen"] == bare(tmp_path, *steps, word="two")
    assert fork.fork(fork.before("step1")).wait("finished").output == fork.output and exactly(run.folder) == before


def test_what_the_import_opens_is_the_forks_own_too(product):
    run = product.finished("on-import", {"word": "one"})
    assert run.output["seen"][-1] == ["imported\none\none\n", ["one", "one"]]
    before = exactly(product.project)
    run.preview(run.before("step1"))
    fork = run.fork(run.before("step1"), TWO).wait("finished")
    assert fork.output["seen"][-1] == ["imported\none\ntwo\n", ["one", "two"]]
    assert run.fork(run.before("step0")).wait("finished").output == run.output
    assert exactly(product.project) == before


def test_a_secret_is_not_stored_and_a_fork_gets_it(product):
    steps = (
        "Path('k.bin').write_bytes(b'\\xff' + os.environ['SERVICE_API_KEY'].encode())",
        "see(Path('k.bin').read_bytes() == b'\\xff' + os.environ['SERVICE_API_KEY'].encode()); os.remove('k.bin')",
    )
    run = start(product, *steps).wait("finished")
    assert run.fork(run.before("step1")).wait("finished").output["seen"] == [True]
    assert download(run, "k.bin", run.before("step1")).content == b"\xff[secret SERVICE_API_KEY]"
    assert product.sql("select from runs_blob where position(%s in data) > 0", API_KEY.encode()) == []


def test_a_write_elsewhere_asks_in_a_fork_even_through_a_link(product):
    with tempfile.TemporaryDirectory(dir=ROOT if not ROOT.is_relative_to("/tmp") else Path.home()) as outside:
        free = "import tempfile; tempfile.mkstemp(); append('/dev/null', 1)"
        run = start(product, f"os.symlink({outside!r}, 'out')", f"{free}; append('out/sent', word)").wait("finished")
        fork = run.fork(run.before("step1"), TWO).wait("waiting")
        while fork["status"] == "waiting":
            assert Path(outside, "sent").read_text() == "one\n" and outside in str(fork.questions())
            fork.decide("approve").rest()
        assert fork["status"] == "finished" and Path(outside, "sent").read_text() == "one\ntwo\n"


def test_what_cannot_be_followed_fails_in_a_fork_and_says_why(product):
    attempt = "try: {}\nexcept Exception as error: see(str(error))".format
    steps = (
        "open('big', 'wb').truncate(33 << 20)",
        attempt("open('big', 'rb').read(1); os.remove('big')"),
        attempt("import io; io.FileIO('raw', 'w').close()"),
        attempt("sql(':memory:', \"attach 'other.db' as other\")"),
    )
    run = start(product, *steps).wait("finished")
    assert (
        run.output["seen"] == [] and listed(run, run.before("step1"))["big"]["not_stored"] == "it is larger than 32 MB"
    )
    before = exactly(run.folder)
    fork = run.fork(run.before("step1")).wait("finished")
    too_large, raw, attached = fork.output["seen"]
    assert "larger than 32 MB" in too_large and "cannot redirect" in raw and attached == "not authorized"
    assert len(fork["warnings"]) == 2 and exactly(run.folder) == before


def test_the_tab_and_compare_show_files_and_never_run_them(product, page):
    markup = "<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'><script>throw 1</script></svg>"
    steps = (
        f"append('a.html', {markup!r}); append('b.svg', {markup!r}); append('c.csv', 'x,y\\n1,<b>2')",
        "from PIL import Image; Image.new('RGB', (7, 5)).save('d.png'); append('notes.txt', os.urandom(4).hex())",
    )
    run = start(product, *steps, files=OLD).wait("finished")
    page.goto(f"{run.path}/?tab=files")
    expect(page.locator(".file img")).to_have_js_property("naturalWidth", 7)
    expect(page.locator(".file-diff .is-new")).to_have_text(f"+{(run.folder / 'notes.txt').read_text().split()[1]}")
    for name in ("a.html", "b.svg", "c.csv"):
        page.locator(".file summary", has_text=name).click()
        page.locator(".file", has_text=name).scroll_into_view_if_needed()
        expect(page.locator(".file", has_text=name)).to_contain_text("Download")
    expect(page.locator(".file td")).to_have_text(["1", "<b>2"])
    expect(page.locator(".file", has_text="a.html").locator("pre")).to_have_text(markup)
    expect(page.locator(".file", has_text="b.svg").locator("img")).to_have_js_property("naturalWidth", 9)
    with page.expect_download() as sent:
        page.locator(".file", has_text="a.html").get_by_role("link", name="Download").click()
    assert sent.value.path().read_text() == f"{markup}\n"
    assert download(run, "b.svg").headers["content-type"] == "application/octet-stream"

    fork = run.fork(run.before("step1")).wait("finished")
    rows = product.items(f"/compare/rows?a={run.id}&b={fork.id}")
    assert [row["likeness"] for row in rows] == ["same", "same", "same", "files"]
    page.goto(f"/compare/?a={run.id}&b={fork.id}")
    expect(page.locator("#verdict")).to_contain_text("first difference")
    expect(page.locator("#detail .file .path")).to_have_text([f"{run.folder.name}/notes.txt"])
    expect(page.locator("#detail .is-new")).to_have_text(f"B{download(fork, 'notes.txt').text.split()[1]}")
