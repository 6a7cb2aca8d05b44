"""The faults that the fault test strikes with."""

import contextlib
import signal
import threading
import time

import psutil
import psycopg

from tests.support.product import is_gone, until
from tests.support.site import AWAY, children, family, lines, send

LEASE = 2
WEIGHTS = {
    "kill_agent": 26,
    "suspend_agent": 7,
    "kill_worker": 7,
    "suspend_worker": 8,
    "kill_preloader": 4,
    "kill_database": 10,
    "restart_database": 7,
    "suspend_database": 4,
    "cut_connections": 10,
    "kill_everything": 3,
    "suspend_everything": 4,
    "runaway_node": 4,
    "cut_network": 6,
}


class Faults:
    """Each returns whether it found a victim."""

    def __init__(self, site, chance, storm):
        self._site, self._chance, self._storm = site, chance, storm
        self._timers, self._stopping = [], []
        self.kill_seconds = []  # from each request to cancel or delete a runaway run until its process had gone

    def wait_until_over(self):
        for timer in self._timers:
            timer.join()
        until(lambda: all(map(is_gone, self._stopping)), "PostgreSQL's last shutdown, which can be a slow one")

    def kill_agent(self):
        return self._storm.may_crash() and self._send(self._one(self._storm.agent_processes()), signal.SIGKILL)

    def suspend_agent(self):
        return self._suspend(self._one(self._storm.agent_processes()))

    def kill_worker(self):
        return self._send(self._one(self._site.workers()), signal.SIGKILL)

    def suspend_worker(self):
        """Alone, or as when its whole machine sleeps."""
        workers = self._one(self._site.workers())
        return self._suspend(family(workers[0]) if workers and self._chance.random() < 0.6 else workers)

    def kill_preloader(self):
        servers = [server for worker in self._site.workers() for server in children(worker)]
        return self._storm.may_crash() and self._send(self._one(servers), signal.SIGKILL)

    def kill_database(self):
        """All of it, or one process, upon which PostgreSQL resets the rest."""
        everyone = self._database()
        return self._send(everyone if self._chance.random() < 0.6 else self._one(everyone), signal.SIGKILL)

    def restart_database(self):
        """Each of PostgreSQL's three kinds of shutdown."""
        self._stopping += (servers := self._site.postgres())
        return self._send(servers, self._chance.choice([signal.SIGINT, signal.SIGQUIT, signal.SIGTERM]))

    def suspend_database(self):
        return self._suspend(self._database())

    def cut_connections(self):
        with contextlib.suppress(*AWAY), psycopg.connect(self._site.database, connect_timeout=2) as connection:
            query = "select pid from pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid()"
            pids = [pid for (pid,) in connection.execute(query) if self._chance.random() < 0.5]
            self._site.write(f"Ending the sessions {pids}")
            return connection.execute("select pg_terminate_backend(unnest(%s::int[]))", [pids]).fetchall()

    def kill_everything(self):
        self._site.kill_everything()
        self._site.start()
        return True

    def suspend_everything(self):
        """As when a laptop is closed. The processes wake in any order, over about a second."""
        everyone = self._site.everyone()
        self._send(everyone, signal.SIGSTOP)
        try:
            time.sleep(self._spell(longest=12))
        finally:
            self._site.write("Waking everything")
            for process in self._chance.sample(everyone, len(everyone)):
                send([process], signal.SIGCONT)
                time.sleep(1 / len(everyone))
        return True

    def cut_network(self):
        """Between the second worker's host and the database. The longest outlasts every timeout of a connection."""
        self._site.link.cut()
        self._after(self._spell(longest=20), "Mending the network", self._site.link.mend)
        return True

    def runaway_node(self):
        """Starts a run whose node prints, calls tools from a thread and hangs. Then cancels or deletes it."""
        self.wait_until_over()  # a suspended worker can kill nothing
        folder = self._storm.folder / f"runaway-{len(self.kill_seconds)}"
        folder.mkdir()
        for name in ("print", "call"):
            (folder / name).touch()
        body = {"agent": "make", "key": str(folder), "input": {}, "config": {"folder": str(folder), "runaway": True}}
        path = f"/runs/{self._storm.insist('POST', '/runs', body)['id']}"
        until(lambda: lines(folder / "log"), "the runaway node to begin")
        time.sleep(self._chance.uniform(0.1, 0.5))
        (folder / "hang").touch()
        until(lambda: lines(folder / "log")[-1].startswith("hangs"), "the runaway node to hang")
        asked = time.monotonic()
        self._storm.insist(*self._chance.choice([("POST", f"{path}/cancel"), ("DELETE", path)]))
        until(lambda: all(has_ended(line) for line in lines(folder / "log")), "the runaway process to be killed")
        self.kill_seconds.append(time.monotonic() - asked)
        return True

    def _database(self):
        return [member for server in self._site.postgres() for member in family(server)]

    def _one(self, processes):
        return [self._chance.choice(processes)] if processes else []

    def _send(self, processes, number):
        if processes:
            self._site.write(f"{number.name} to {[process.pid for process in processes]}")
        send(processes, number)
        return bool(processes)

    def _spell(self, longest=None):
        """Seconds, on both sides of the lease. One in four is the longest, if there is one."""
        return longest if longest and self._chance.random() < 0.25 else self._chance.uniform(0.2, 3.5 * LEASE)

    def _suspend(self, processes):
        if processes:
            self._after(self._spell(), f"Waking {processes[0].pid}", lambda: send(processes, signal.SIGCONT))
        return self._send(processes, signal.SIGSTOP)

    def _after(self, seconds, what, action):
        def act():
            self._site.write(what)
            action()

        self._timers.append(threading.Timer(seconds, act))
        self._timers[-1].start()


def has_ended(line):
    """Whether the process that logged this line, which ends with its id, has gone."""
    try:
        return is_gone(psutil.Process(int(line.split()[-1])))
    except psutil.NoSuchProcess:
        return True
