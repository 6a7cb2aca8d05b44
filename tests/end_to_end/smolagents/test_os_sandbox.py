"""Data work in the OS sandbox: the same results as outside, with every checkpoint's variables and files."""

import base64
import io
import subprocess

import pytest
from PIL import Image

from tests.support.confined import SALES, confined, errors, last, project_in, serving
from tests.support.product import API_KEY, FORKPOINT, ROOT, add, environment, remove, replace, until

MAKE = """
import random
import matplotlib.pyplot as plt, numpy as np, pandas as pd
sales = pd.read_csv('sales.csv')
same, rate, items, waiting = sales, 2, [1], (n for n in [1])
def scaled(x):
    return x * rate
class Account:
    balance = 0
account = Account()
account.balance = 10
plt.rcParams['lines.linewidth'] = 7
plt.figure(5).gca().plot([1, 2])
plt.figure(2)
np.random.seed(1)
given.append(2)
"""
USE = """
final_answer([int(same.amount.sum()), scaled(account.balance), items, given, plt.get_fignums(), plt.gcf().number,
              plt.rcParams['lines.linewidth'], np.random.rand(), random.random()])
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return project_in(tmp_path_factory.mktemp("confined"))


@pytest.fixture(scope="module")
def server(project):
    with serving(project, ROOT / "examples/data.langgraph.json") as running:
        yield running


@pytest.fixture(scope="module")
def made(server):
    return confined(server, MAKE, USE, given={"given": [1]}, files=["sales.csv"]).wait("finished")


def file_of(run, name):
    response = run.product.client.get(f"{run.path}/checkpoints/{last(run)}/file", params={"path": name})
    assert response.status_code == 200, response.text
    return response.content


def replayed(project, *arguments):
    done = subprocess.run(
        [*FORKPOINT, "replay", *arguments], cwd=project, env=environment(), capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_analyst_gives_the_same_answer_and_chart_inside_as_outside_and_forks_anywhere(server, project):
    inside = server.finished("analyst", {"task": "Go."}, sandbox="os", files=["sales.csv"])
    assert not (project / "chart.png").exists() and not (project / "report.md").exists()
    outside = server.finished("analyst", {"task": "Go."})
    assert inside.output == outside.output == "[5, 4]['line\\n']"
    assert file_of(inside, "<sandbox>/chart.png") == (project / "chart.png").read_bytes()
    for row in inside.checkpoints():
        fork = inside.fork(row["number"]).wait("finished")
        assert (fork.output, fork["sandbox"]) == (inside.output, "os"), row["number"]
        assert file_of(fork, "<sandbox>/chart.png") == (project / "chart.png").read_bytes()


def test_state_shows_a_table_a_picture_a_function_and_what_was_not_saved(server, made):
    shown = made.state(2)["variables"]
    assert shown["sales"]["rows"] == [["North", 3], ["South", 4], ["North", 2]]
    assert shown["scaled"]["source"] == "def scaled(x):\n    return x * rate" and "stamp" not in shown
    picture = Image.open(io.BytesIO(base64.b64decode(shown["<figure 5>"]["png"])))
    assert picture.size == (640, 480) and (31, 119, 180, 255) in {it for _, it in picture.getcolors(1 << 16)}
    assert made.checkpoint(2)["lost"] == [{"path": "/variables/waiting", "type": "generator"}]
    with server.signed_in() as client:
        assert "code sandboxed by the OS" in client.get(f"{made.path}/").text


def test_a_fork_is_exact_and_functions_and_aliases_see_an_edit(made):
    assert made.output[:-1] == [9, 20, [1], [1, 2], [2, 5], 2, 7, 0.417022004702574]
    edits = (
        replace("/variables/sales/rows/0/1", 30),
        replace("/variables/rate", 10),
        add("/variables/items/-", {"a": 4}),
    )
    task = made.state(2)["task"]
    crossing = {"op": "copy", "from": "/task", "path": "/variables/given/0"}
    fork = made.fork(2, *edits, replace("/variables/account/balance", 7), crossing, remove("/variables/waiting"))
    assert fork.wait("finished").output == [36, 70, [1, {"a": 4}], [task, 1, 2], *made.output[4:]]
    assert fork.state(2)["variables"]["same"]["rows"][0] == ["North", 30]
    assert "Did you mean 'rate'" in made.refusal(2, replace("/variables/rates", 1))
    assert "DataFrame" in made.refusal(2, replace("/variables/sales/rows/0/1", "many"))


def test_the_whole_state_can_be_replaced(made):
    state = made.state(2)
    state["variables"]["rate"] = 3
    assert made.fork(2, replace("", state)).wait("finished").output == [9, 30, *made.output[2:]]


def test_tables_arrays_and_pictures_cross_both_ways_and_tools_run_outside(server, project):
    code = """
import numpy as np, pandas as pd, matplotlib.pyplot as plt
where, table = doubled(pd.DataFrame({'a': [1, 2]}, index=['x', 'y']))
try:
    setting('NOT_SET')
except KeyError as error:
    missed = str(error)
seen = [where, table.a['y'], doubled(np.eye(2))[1].trace(), flipped(plt.figure()).size, missed]
"""
    run = confined(server, code, "final_answer([[str(it) for it in seen], table])").wait("finished")
    assert run.output[0] == [str(project), "4", "4.0", "(480, 640)", "'NOT_SET'"]
    assert run.output[1]["rows"] == [[2], [4]]
    assert [it["name"] for it in run.calls() if it["kind"] == "tool"] == ["doubled", "setting", "doubled", "flipped"]
    fork = run.fork(1).wait("waiting")  # only the call that failed is not reused
    assert [it["value"] for it in fork.questions()] == [{"name": "NOT_SET"}]
    fork.decide("approve")
    assert until(lambda: fork.read().output) == run.output


def test_the_usual_ways_to_handle_files_threads_and_processes_work(server):
    code = """
import asyncio, concurrent.futures, os, pathlib, shutil, sqlite3, subprocess, sys, tempfile, zipfile
os.makedirs('a/b')
pathlib.Path('a/b/touched').touch()
shutil.copytree('a', 'copy')
shutil.move(shutil.copy2('sales.csv', tempfile.mkdtemp()), 'copy/moved.csv')
shutil.rmtree('a')
with sqlite3.connect('own.db') as database:
    database.execute('create table t as select 1')
with concurrent.futures.ThreadPoolExecutor(3) as pool:
    stamps = list(pool.map(stamp, 'abc'))
child = subprocess.check_output([sys.executable, '-c', 'import numpy; print(numpy.ones(2).sum())'], text=True)
waited = asyncio.run(asyncio.sleep(0, 'slept'))
os.chdir('copy')
assert 'python' in open('/proc/self/maps').read()  # as scikit-learn needs
"""
    use = "final_answer([sorted(map(str, pathlib.Path().rglob('*'))), os.path.exists('../a'), stamps, child, waited])"
    run = confined(server, code, use, files=["sales.csv"]).wait("finished")
    stamps = ["stamped a", "stamped b", "stamped c"]
    assert run.output == [["b", "b/touched", "moved.csv"], False, stamps, "2.0\n", "slept"], errors(run)
    assert run.fork(2).wait("finished").output == run.output


def test_a_tool_reads_the_file_that_it_is_told_of_and_hands_over_the_one_that_it_returns(server):
    code = "import os\nopen('sales.csv', 'w').write('own')\nseen = [read('sales.csv'), open(download('d.txt')).read()]"
    run = confined(server, code, "final_answer([*seen, sorted(os.listdir())])").wait("finished")
    assert run.output == ["own", "downloaded", ["d.txt", "sales.csv"]], errors(run)
    assert run.fork(1).wait("finished").output == run.output


def test_an_upload_a_held_tool_and_a_later_turn_replay_from_a_file(server, project):
    loop = "for text in open('up/names.txt').read().split():\n    given.append(stamp(text))\nfinal_answer(given)"
    later = "open('up/names.txt', 'a').write(' z')\nfinal_answer([given, open('up/names.txt').read()])"
    upload = {"name": "up/names.txt", "base64": base64.b64encode(b"a b").decode()}
    run = confined(server, loop, later, given={"given": []}, approve={"tools": ["stamp"]}, files=[upload])
    run.wait("waiting").decide("approve")
    until(lambda: [it["value"] for it in run.questions()] == [{"text": "b"}])
    run.decide("edit", value={"text": "c"})
    until(lambda: run.read()["status"] == "finished")
    run.do("continue", {"input": {"task": "More."}}).wait("finished")
    assert run.output == [["stamped a", "stamped c"], "a b z"]
    replayed(project, run.id, f"--data={server.data}")
    (project / "run.forkpoint").write_bytes(server.client.get(f"{run.path}/export?format=forkpoint").content)
    assert (project / "run.forkpoint").read_text().startswith('forkpoint {"version":4,')
    replayed(project, "run.forkpoint")


def test_a_key_that_enters_is_never_stored_and_a_fork_has_it(server):
    pasted = "sk-proj-" + "Ab3" * 14 + "x"  # its length in a pickle is the character 3
    upload = {"name": "keys.csv", "base64": base64.b64encode(f"key\n{'a' + chr(10)} {API_KEY}".encode()).decode()}
    code = f"import pandas as pd\nkey = setting('SERVICE_API_KEY')\nraw = key.encode()\ndeep = pd.Series([*'a' * 60, {pasted[:9]!r} + {pasted[9:]!r}])"  # noqa: E501
    use = "final_answer([key[::-1], deep.iloc[-1][::-1], open('keys.csv').read().split()[-1] == key == raw.decode()])"
    run = confined(server, code, use, files=[upload]).wait("finished")
    assert run.fork(2).wait("finished").output == run.output == [API_KEY[::-1], pasted[::-1], True]
    for secret in (API_KEY.encode(), pasted.encode(), base64.b64encode(API_KEY.encode())):
        assert server.sql("select count(*) from runs_blob where position(%s in data) > 0", secret) == [(0,)]


def test_a_run_that_began_outside_takes_its_data_in(server):
    code = (
        "import numpy\nkept = numpy.ones(2)",
        "import os\nfinal_answer([os.environ['MPLBACKEND'], float(kept.sum())])",
    )
    fork = confined(server, *code, sandbox=False).wait("finished").fork(2, paused=True)
    server.sql("update runs_run set sandbox_from = 2, sandbox_kind = 'os' where id = %s", fork.id)  # as a worker does
    assert fork.do("resume").wait("finished").output == ["agg", 2]
    assert fork.checkpoint(4)["lost"] == [{"path": "/variables/numpy", "type": "module"}]


def test_the_example_names_the_wrong_product_until_a_cell_is_edited(server):
    with server.signed_in() as client:
        form = client.get("/agents/?agent=orders-analyst").text
    assert '<option value="os" selected>' in form and ">orders.csv</textarea>" in form
    run = server.finished("orders-analyst", {"task": "Which sold best?"}, sandbox="os", files=["orders.csv"])
    fork = run.fork(2, replace("/variables/orders/rows/6/3", 0)).wait("finished")
    assert run.output.startswith("Chairs, with 1460") and fork.output.startswith("Kettles, with 1180")
    assert file_of(run, "<sandbox>/totals.png") != file_of(fork, "<sandbox>/totals.png")


def test_the_start_form_takes_paths_and_uploads(server):
    code = "{\"code\": [\"final_answer(open('sales.csv').read() + open('n.txt').read())\"]}"
    form = {"agent": "confined", "sandbox": "os", "paths": " ./sales.csv\r\n\r\n", "config-json": code}
    form |= {"input-mode": "json", "input-json": '{"task": "Go."}'}
    with server.signed_in() as client:
        sent = {"data": form, "files": {"uploads": ("n.txt", b"note")}, "headers": {"HX-Request": "true"}}
        key = client.post("/agents/start/", **sent).headers["HX-Redirect"].split("/")[2]
        assert until(lambda: server.ask("GET", f"/runs/{key}")["output"]) == f"{SALES}note"
        assert ">sales.csv</textarea>" in client.get("/agents/?agent=confined").text
