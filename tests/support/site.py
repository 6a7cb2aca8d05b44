"""A `serve` and a second worker on its database, with the means to harm them."""

import contextlib
import datetime
import signal
import subprocess
import threading

import httpx
import psutil
import psycopg
from psycopg.conninfo import conninfo_to_dict

from tests.support import network
from tests.support.product import FORKPOINT, ROOT, Product, Run, environment, is_gone, until

EFFECTS = ROOT / "tests/agents/effects.py"
TARGETS = (f"{EFFECTS}:graph", f"{EFFECTS}:coder")
UNRULY = ROOT / "tests/agents/unruly.py"
RESULTS = sorted(f"{name}{round}" for name in ("a", "b", "c", "pay") for round in range(3))
AWAY = (httpx.TransportError, psycopg.OperationalError, OSError, IndexError, RuntimeError)


def send(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def suspend(processes):
    """Waits until every thread has stopped. On a busy machine one can go on for a while after the signal is sent."""

    def has_stopped(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            states = {psutil.Process(thread.id).status() for thread in process.threads()}
            return not states & {psutil.STATUS_RUNNING, psutil.STATUS_SLEEPING}
        return is_gone(process)

    send(processes, signal.SIGSTOP)
    until(lambda: all(map(has_stopped, processes)), "every thread to stop")


def children(process, recursive=False):
    try:
        return [child for child in process.children(recursive) if not is_gone(child)]
    except psutil.NoSuchProcess:
        return []


def family(process):
    return [process, *children(process, recursive=True)]


def lines(label):
    return label.read_text().splitlines() if label.exists() else []


def start(product, agent, folder, stay=(), config=None, **options):
    """The calls named in `stay` last until their `.stay` file is removed."""
    folder.mkdir(exist_ok=True)
    for name in stay:
        (folder / f"{name}.stay").touch()
    return Run(product, product.start(agent, **request(agent, folder, config), **options).fields)


def request(agent, folder, config=None):
    input = {"task": "Work."} if agent == "coder" else {"folder": str(folder)}
    return {"input": input, "config": {"folder": str(folder), **(config or {})}}


def maker_of(label, nth=0):
    """The process that is making this call."""
    began = until(lambda: [line for line in lines(label) if line.startswith("began")][nth:], f"{label} to begin")
    return psutil.Process(int(began[0].split()[1]))


class Site:
    """All that it prints, and all that is done to it, goes to journal.txt with the time."""

    def __init__(self, folder, **env):
        self.folder, self.env, self.second, self.link, self.lines = folder, env, None, None, []
        self._targets = (*TARGETS, f"{UNRULY}:make")
        self.start()

    def start(self):
        self.product = Product(*self._targets, data=self.folder / "data", env=self.env, hear=self._hearing("serve"))
        self.database = self.product.database
        self.serve = psutil.Process(self.product.process.pid)
        (self.folder / "socket").write_text(f"{conninfo_to_dict(self.database)['host']}/.s.PGSQL.5432")

    def add_a_host(self):
        """From now on, a second worker starts on the far side of `link`."""
        self.link = network.Link(self.folder / "socket")

    def start_second(self, *targets, **env):
        self.second = psutil.Popen(
            [*(self.link.prefix if self.link else ()), *FORKPOINT, "worker", *self._targets, *targets],
            cwd=self.folder,
            env=environment(FORKPOINT_DATABASE_URL=(self.link or self).database, **self.env, **env),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        output, hear = self.second.stdout, self._hearing(f"worker {self.second.pid}")
        threading.Thread(target=lambda: [hear(line) for line in output], daemon=True).start()

    def _hearing(self, who):
        def hear(line):
            self.lines.append(line)
            self.write(line, who)

        return hear

    def write(self, text, who="test"):
        with (self.folder / "journal.txt").open("a") as journal:
            journal.write(f"{datetime.datetime.now():%H:%M:%S.%f} {who}: {text.rstrip()}\n")

    def everyone(self):
        return family(self.serve) + (family(self.second) if self.second else [])

    def stop(self):
        send(self.everyone(), signal.SIGCONT)
        if self.second:
            send([self.second], signal.SIGINT)
            self.second.wait(30)
        self.product.stop()
        if self.link:
            self.link.close()

    def kill_everything(self):
        send(self.everyone(), signal.SIGKILL)
        self.product.process.wait()

    @property
    def printed(self):
        return "".join(self.lines)

    def workers(self):
        own = [child for child in children(self.serve) if self.is_named(child, "python")]
        return own + ([self.second] if self.second and not is_gone(self.second) else [])

    def postgres(self):
        return [child for child in children(self.serve) if self.is_named(child, "postgres")]

    def is_named(self, process, name):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.name().lower().startswith(name)

    def is_up(self):
        with contextlib.suppress(*AWAY):
            return httpx.get(f"{self.product.address}/healthz", timeout=5).status_code == 200
