"""A `serve` and a second worker on its database, with the means to harm them."""

import contextlib
import signal
import subprocess
import threading

import httpx
import psutil
import psycopg

from tests.support.product import FORKPOINT, ROOT, Product, Run, environment, is_gone, until

EFFECTS = ROOT / "tests/agents/effects.py"
TARGETS = (f"{EFFECTS}:graph", f"{EFFECTS}:coder")
RESULTS = sorted(f"{name}{round}" for name in ("a", "b", "c", "pay") for round in range(3))
AWAY = (httpx.TransportError, psycopg.OperationalError, OSError, IndexError, RuntimeError)


def send(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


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
    def __init__(self, folder, **env):
        self.folder, self.env, self.second, self.lines = folder, env, None, []
        self.start()

    def start(self):
        self.product = Product(*TARGETS, data=self.folder / "data", env=self.env)
        self.database = self.product.database
        self.serve = psutil.Process(self.product.process.pid)

    def start_second(self, *targets, **env):
        self.second = psutil.Popen(
            [*FORKPOINT, "worker", *TARGETS, *targets],
            cwd=self.folder,
            env=environment(FORKPOINT_DATABASE_URL=self.database, **self.env, **env),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        threading.Thread(target=self._read, args=[self.second.stdout], daemon=True).start()

    def _read(self, output):
        for line in output:
            self.lines.append(line)

    def stop(self):
        for process in [self.serve, *filter(None, [self.second])]:
            send(family(process), signal.SIGCONT)
        if self.second:
            send([self.second], signal.SIGINT)
            self.second.wait(30)
        self.product.stop()

    def kill_everything(self):
        everyone = family(self.serve) + (family(self.second) if self.second else [])
        send(everyone, signal.SIGKILL)
        self.product.process.wait()
        self.lines += self.product.lines

    @property
    def printed(self):
        return "".join(self.lines) + self.product.printed

    def workers(self):
        own = [child for child in children(self.serve) if self._is_named(child, "python")]
        return own + ([self.second] if self.second and not is_gone(self.second) else [])

    def postgres(self):
        return [child for child in children(self.serve) if self._is_named(child, "postgres")]

    def _is_named(self, process, name):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.name().lower().startswith(name)

    def is_up(self):
        with contextlib.suppress(*AWAY):
            return httpx.get(f"{self.product.address}/healthz", timeout=5).status_code == 200
