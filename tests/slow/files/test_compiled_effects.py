"""A fork asks before compiled code reaches the world. The servers here are on loopback, and count what they get."""

import json
import shutil
import socketserver
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import commands, run_files
from tests.support.environments import environment_with
from tests.support.files import write
from tests.support.product import AGENTS, FORKPOINT, ROOT, Product, replace, until
from tests.support.shop import Shop

TWO = replace("/word", "two")
IMPORT = "import os, filing, compiled_clients as clients\nPORT = int(os.environ['PORT'])\n"
AGENT_CODE = {
    "steps": "def graph(config): return filing.chain(*config['configurable'].get('steps', ['']), **vars(clients))",
    "posting": "clients.post(PORT)\ngraph = filing.chain('pass')",
    "keeping": "graph = filing.chain('say(kept)', say=clients.say, kept=clients.connect(PORT))",
    "later": "if os.path.exists('due'): clients.post(PORT)\ngraph = filing.chain('pass')",
    "holding": "assert clients.C.close(clients.connect(PORT, clients.HOLDING_GIL)) == 0\ngraph = filing.chain('pass')",
    "lagging": """
mark = filing.Path(f"../marks/{os.getpid()}")
def work():
    mark.with_suffix(".ready").touch()
    filing.wait_for(mark.with_suffix(".go"))
    mark.with_suffix(".going").touch()
    clients.post(PORT)
graph = filing.chain("mark.with_suffix('.go').touch(), join()", mark=mark, join=clients.own_thread(work))""",
}
WITHOUT_FILTERS = """
import errno, os, sys, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "seccomp")
rules.load()
os.execv(sys.argv[1], sys.argv[1:])
"""
WAYS = {
    "connection": "post({tcp})",
    "connection from a thread of the library's": "in_own_thread(post, {tcp})",
    "curl": "curl({tcp})",
    "datagram": "datagram({udp})",
    "connected datagram": "post({udp}, kind=socket.SOCK_DGRAM)",
    "file": "write('{book}')",
    "command": "C.system(b'printf x >> {book}')",
    "gRPC": "call_grpc({grpc})",
    "asynchronous gRPC": "call_grpc_later({grpc})",
    "uvloop's command": "on_uvloop(run_command('printf x >> {book}'))",
    "uvloop's connection": "on_uvloop(stream({tcp}))",
}


GRPC_SERVER = """
import grpc, sys
from concurrent.futures import ThreadPoolExecutor

def refund(request, context):
    with open(sys.argv[1], "a") as book:
        return book.write("x") and b"."

methods = {"Refund": grpc.unary_unary_rpc_method_handler(refund)}
server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("shop.Orders", methods)])
port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
sys.stdin.read()
server.stop(0).wait()
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    environment_with(
        folder := tmp_path_factory.mktemp("python"),
        "langgraph",
        "httpx",
        "psycopg[binary]",
        "grpcio",
        "uvloop",
        "pycurl",
    )
    return folder / "bin/python"


@pytest.fixture(scope="module")
def world(python):
    hits = []

    class Stream(socketserver.BaseRequestHandler):
        def handle(self):
            while self.request.recv(100):
                hits.append("tcp")
                self.request.send(b".")

    class Datagram(socketserver.BaseRequestHandler):
        def handle(self):
            hits.append("udp")
            self.request[1].sendto(b".", self.client_address)

    with ExitStack() as stack:
        ports = {}
        for name, kind, handler in (
            ("tcp", socketserver.ThreadingTCPServer, Stream),
            ("udp", socketserver.UDPServer, Datagram),
        ):
            server = stack.enter_context(kind(("127.0.0.1", 0), handler))
            server.daemon_threads, ports[name] = True, server.server_address[1]
            threading.Thread(target=server.serve_forever, daemon=True).start()
            stack.callback(server.shutdown)
        outside = tempfile.TemporaryDirectory(dir=ROOT if not ROOT.is_relative_to("/tmp") else Path.home())
        (book := Path(stack.enter_context(outside), "book")).touch()
        service = subprocess.Popen([python, "-c", GRPC_SERVER, book], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        ports["grpc"] = int(stack.enter_context(service).stdout.readline())
        yield SimpleNamespace(names={**ports, "book": book}, count=lambda: len(hits) + len(book.read_text()))


@pytest.fixture(scope="module")
def product(tmp_path_factory, world, python):
    folder = tmp_path_factory.mktemp("compiled") / "project"
    manifest = json.dumps({"graphs": {name: f"./{name}.py:graph" for name in AGENT_CODE}, "env": ".env"})
    write(folder, {f"{name}.py": IMPORT + code for name, code in AGENT_CODE.items()})
    write(folder, {"langgraph.json": manifest, ".env": f"PORT={world.names['tcp']}"})
    (folder.parent / "marks").mkdir()
    for name in ("filing.py", "fakes.py", "compiled_clients.py"):
        shutil.copy(AGENTS / name, folder)
    with Product(folder, f"--python={python}", data=folder.parent / "data") as running:
        until(lambda: not any(it["is_loading"] for it in running.items("/agents")), "the agents to load")
        running.project, running.python = folder, f"--python={python}"
        yield running
    assert "Traceback" not in running.printed, running.printed


@pytest.fixture
def made(product, world):
    """How many effects there have been since it was last called."""
    counts = [world.count()]
    yield lambda: counts.append(world.count()) or counts[-1] - counts[-2]
    product.sql("delete from runs_allowedtool")


@pytest.fixture
def start(product, world):
    def finished(*steps):
        return product.finished("steps", {"word": "one"}, config={"steps": [it.format(**world.names) for it in steps]})

    return finished


@pytest.mark.parametrize("way", WAYS)
def test_a_fork_asks_once_and_only_an_approval_lets_it_through(start, made, way):
    run = start(f"if word == 'two': {WAYS[way]}")
    fork = run.fork(0, TWO).wait("waiting")
    assert made() == 0
    assert "rejected" in fork.decide("reject").wait("failed")["error"] and made() == 0
    run.fork(0, TWO).wait("waiting").decide("approve").wait("finished")
    assert made() == 1
    run.fork(0, TWO, tools="live").wait("finished")
    assert made() == 1


def test_an_approved_connection_says_that_it_lasts_and_can_be_remembered(product, world, start, made):
    run = start("post_on_kept({tcp})", "post_on_kept({tcp})", "post({tcp})")
    assert made() == 3
    (question,) = (fork := run.fork(0).wait("waiting")).questions()
    assert "every later step" in question["description"] and "compiled_clients.py, line" in question["description"]
    assert fork.decide("approve").wait("finished") and made() == 3
    name = f"write to localhost:{world.names['tcp']} from compiled code"
    product.ask("POST", "/allowed-tools", {"agent": "steps", "tool": name})
    assert run.fork(0).wait("finished") and made() == 3


def test_each_step_asks_before_it_uses_an_open_grpc_channel(start, made):
    run = start(*["if word == 'two': call_grpc({grpc})"] * 2)
    fork = run.fork(0, TWO).wait("waiting").decide("approve").wait("waiting")
    assert made() == 1 and "/shop.Orders/Refund" in str(fork.questions())
    assert fork.decide("approve").wait("finished") and made() == 1


@pytest.mark.parametrize("how", ["gil", "thread"])
def test_an_approved_tool_does_not_ask_again(start, made, how):
    run = start(f"refund.invoke(dict(word=word, port={{tcp}}, how='{how}'))")
    assert run.fork(0).wait("finished") and made() == 1
    assert run.fork(0, TWO).wait("waiting").decide("approve").wait("finished") and made() == 1


def test_a_connection_that_a_tool_left_open_asks_before_the_next_step(start, made):
    run = start("refund.invoke(dict(word=word, port={tcp}, how='kept'))", "post_on_kept({tcp})")
    assert made() == 2
    fork = run.fork(0, TWO).wait("waiting").decide("approve").wait("waiting")
    assert made() == 1 and "has a connection open" in str(fork.questions())
    assert fork.decide("approve").wait("finished") and made() == 1


def test_a_model_with_a_compiled_client_does_not_ask(start, made):
    run = start("Model(port={tcp}, grpc_port={grpc}).invoke(word)", "pass")
    assert made() == 3
    assert run.fork(0, TWO).wait("finished") and made() == 3


def test_a_database_client_that_was_imported_first_does_not_ask(product, start):
    run = start(f"from_psycopg({product.database!r}).close()")
    assert run.fork(0).wait("finished")["warnings"] == []


def test_code_that_holds_the_gil_is_refused_and_fails_its_step(start, made):
    run = start("if word == 'two': post({tcp}, HOLDING_GIL)")
    assert "nobody could be asked" in run.fork(0, TWO).wait("failed")["error"] and made() == 0


def test_what_other_hooks_know_does_not_ask_newly(product, start):
    with Shop() as shop:
        run = start(
            f"""import httpx, psycopg, subprocess
socket.getaddrinfo('localhost', 80), socket.getaddrinfo(None, 80)
with psycopg.connect({product.database!r}) as database: database.execute('select 1')
async def read():
    async with await psycopg.AsyncConnection.connect({product.database!r}) as it: await it.execute('select 1')
asyncio.run(read())
httpx.get('{shop.url}/' + word), on_uvloop(get('{shop.url}/later/' + word))"""
        )
        run.fork(0, TWO).wait("finished")
        assert [path for _, path, _ in shop.hits[2:]] == ["/two", "/later/two"]


@pytest.mark.parametrize("way", ["connection", "gRPC"])
def test_a_strict_replay_and_a_test_file_reach_nothing(product, start, made, way):
    run, _ = start(WAYS[way]), made()
    (saved := product.project / "run.forkpoint").write_bytes(run_files.exported(run))
    replayed, tested = (
        commands.replay(run, product.data),
        run_files.command("replay", saved, product.python, cwd=product.project),
    )
    assert made() == 0
    for status, printed, *_ in (replayed, tested):  # gRPC's step is known to write, so its recorded result stands in
        assert status == 0 if way == "gRPC" else status and "from compiled code" in printed


def test_an_import_is_not_repeated_unasked(product, made):
    run = product.finished("posting", {"word": "one"})
    assert made() == 1
    said = run.refusal(0)
    assert "compiled_clients.py, line" in said and made() == 0
    (saved := product.project / "posting.forkpoint").write_bytes(run_files.exported(run))
    assert (
        "on loading: write to localhost" in run_files.command("replay", saved, product.python, cwd=product.project)[1]
    )
    assert made() == 0
    product.ask("POST", "/allowed-tools", {"agent": "posting", "tool": said.split('"')[-2]})
    assert run.fork(0).wait("finished") and made() == 1


def test_a_connection_that_the_import_may_open_is_not_yet_for_steps(product, made):
    run = product.finished("keeping", {"word": "one"})
    product.ask("POST", "/allowed-tools", {"agent": "keeping", "tool": run.refusal(0).split('"')[-2]})
    fork = run.fork(0).wait("waiting")
    assert made() == 1 and "has a connection open" in str(fork.questions())
    assert fork.decide("approve").wait("finished") and made() == 1


def test_a_spare_process_is_guarded_while_it_imports(product, made):
    run = product.finished("later", {"word": "one"})
    (product.project / "due").touch()
    product.send("POST", f"{run.path}/checkpoints/0/preview", {})  # takes a spare that has loaded already
    assert "on loading: write to localhost" in run.refusal(0) and made() == 0


def test_a_librarys_thread_in_a_spare_process_does_not_spoil_the_next_original_run(product, made):
    marks = product.project.parent / "marks"
    assert product.finished("lagging", {"word": "one"}) and made() == 1
    until(lambda: len(list(marks.glob("*.ready"))) == 2, "the next spare")
    for mark in marks.glob("*.ready"):
        mark.with_suffix(".go").touch()
    until(lambda: len(list(marks.glob("*.going"))) == 2, "its thread")
    assert product.finished("lagging", {"word": "one"}) and made() == 1


def test_an_import_that_holds_the_gil_is_refused_in_a_fork_and_survives_a_save(product):
    run = product.finished("holding", {"word": "one"})
    assert "nobody could be asked" in run.refusal(0)
    run.fork(0, tools="live").wait("finished")
    write(product.project, {"holding.py": f"{IMPORT}{AGENT_CODE['holding']}\n# edited"})
    warned = "select 1 from runs_agent where name = 'holding' and error is null and warning like '%could be asked%'"
    until(lambda: product.sql(warned), "the reload to be stopped")
    product.finished("holding", {"word": "one"})


def test_without_seccomp_grpc_still_asks_and_the_fork_names_what_is_not_watched(product, world, made, tmp_path):
    write(tmp_path, {"agent.py": "import pycurl\n" + IMPORT + AGENT_CODE["steps"]})
    for name in ("filing.py", "fakes.py", "compiled_clients.py"):
        shutil.copy(AGENTS / name, tmp_path)
    options = {"command": (sys.executable, "-c", WITHOUT_FILTERS, *FORKPOINT), "env": {"PORT": 0}}
    with Product("agent.py:graph", product.python, data=tmp_path / "data", **options) as unfiltered:
        steps = [f"if word == 'two': call_grpc({world.names['grpc']})"]
        run = unfiltered.finished(unfiltered.items("/agents")[0]["name"], {"word": "one"}, config={"steps": steps})
        fork = run.fork(0, TWO).wait("waiting")
        assert made() == 0 and run["warnings"] == []
        (warning,) = fork.decide("approve").wait("finished")["warnings"]
        assert made() == 1 and "If pycurl connects" in warning
