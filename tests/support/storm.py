"""The fault test: seeded faults under agents whose tools log their effects, with a person deciding throughout.

python -m tests.support.storm --faults 200 --seed 1
"""

import argparse
import bisect
import contextlib
import random
import signal
import statistics
import tempfile
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path

import psutil
import psycopg

from tests.support import site as sites
from tests.support.product import is_gone, until
from tests.support.site import AWAY, RESULTS, Site, children, family, lines, send

LEASE = 2
RUNS_AT_ONCE = 4
WEIGHTS = {
    "kill_agent": 30,
    "suspend_agent": 8,
    "kill_worker": 8,
    "suspend_worker": 10,
    "kill_preloader": 4,
    "kill_database": 12,
    "restart_database": 8,
    "suspend_database": 4,
    "cut_connections": 12,
    "kill_everything": 4,
}


class Faults:
    """Each returns whether it found a victim."""

    def __init__(self, site, chance, storm):
        self._site, self._chance, self._storm = site, chance, storm
        self.timers, self.stopping = [], []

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
        self.stopping += (servers := self._site.postgres())
        return self._send(servers, self._chance.choice([signal.SIGINT, signal.SIGQUIT, signal.SIGTERM]))

    def suspend_database(self):
        return self._suspend(self._database())

    def cut_connections(self):
        with contextlib.suppress(*AWAY), psycopg.connect(self._site.database, connect_timeout=2) as connection:
            query = "select pid from pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid()"
            pids = [pid for (pid,) in connection.execute(query) if self._chance.random() < 0.5]
            return connection.execute("select pg_terminate_backend(unnest(%s::int[]))", [pids]).fetchall()

    def kill_everything(self):
        self._site.kill_everything()
        self._site.start()
        return True

    def _database(self):
        return [member for server in self._site.postgres() for member in family(server)]

    def _one(self, processes):
        return [self._chance.choice(processes)] if processes else []

    def _send(self, processes, number):
        send(processes, number)
        return bool(processes)

    def _suspend(self, processes):
        self.timers.append(threading.Timer(self._chance.uniform(0.2, 3.5 * LEASE), send, [processes, signal.SIGCONT]))
        self.timers[-1].start()
        return self._send(processes, signal.SIGSTOP)


class Storm:
    def __init__(self, site, seed):
        self.site, self.seed, self.folder = site, seed, site.folder / f"storm-{seed}"
        self.folder.mkdir()
        self.runs, self.rows, self.checkpoints, self.decided, self.faults = {}, {}, set(), {}, []
        self._is_starting, self._over, self._errors = True, threading.Event(), []

    def blow(self, kinds):
        """Strikes with each kind in turn, then lets every run end."""
        chance = random.Random(self.seed)
        faults = Faults(self.site, chance, self)
        duties = self._observe, self._start_a_run, self._decide
        threads = [threading.Thread(target=self._repeat, args=[duty]) for duty in duties]
        for thread in threads:
            thread.start()
        try:
            for kind in kinds:
                self._strike(faults, kind)
                print(len(self.faults), kind, flush=True)
                if chance.random() < 0.5:  # otherwise the next fault meets the recovery from this one
                    self._wait_for_progress()
                time.sleep(chance.uniform(0, 0.5))
            self._is_starting = False
            for timer in faults.timers:
                timer.join()
            until(lambda: all(map(is_gone, faults.stopping)), "PostgreSQL's last shutdown, which can be a slow one")
            until(lambda: self._errors or not self._open(), "every run to end")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self._open()}\n{self.site.printed[-4000:]}") from error
        finally:
            self._over.set()
            for thread in threads:
                thread.join()
        assert not self._errors, self._errors

    def _strike(self, faults, kind):
        def has_struck():
            if (self.site.second is None or is_gone(self.site.second)) and self.site.is_up():
                self.site.start_second()
            going = [run for run, row in self._open().items() if row[0] in ("running", "queued")]
            now = time.time()
            return going and getattr(faults, kind)() and (kind, now, going)

        self.faults.append(until(has_struck, f"a victim for {kind}"))

    def _wait_for_progress(self):
        heads = {run: row[1] for run, row in self._open().items()}
        until(
            lambda: self._errors or all(row[1] != heads.get(run, -1) for run, row in self._open().items()), "progress"
        )
        assert not self._errors, self._errors

    def _open(self):
        rows = {run: self.rows.get(run, ("queued", None, 0)) for run in list(self.runs)}
        return {run: row for run, row in rows.items() if row[0] not in ("finished", "failed", "cancelled")}

    def may_crash(self):
        """A third death in one step would rightly fail its run. The count that was last seen may be one behind."""
        return all(row[2] == 0 for row in self._open().values())

    def agent_processes(self):
        logs = [lines(label) for run in self._open() for label in self.runs[run].iterdir()]
        pids = {int(line.split()[1]) for log in logs for line in log if line.startswith("began")}
        ours = [process for worker in self.site.workers() for process in family(worker)]
        return [process for process in ours if process.pid in pids]

    def _repeat(self, duty):
        while not self._over.wait(0.1):
            try:
                with contextlib.suppress(*AWAY):
                    duty()
            except Exception as error:
                self._errors.append(repr(error))

    def _observe(self):
        sql, ids = self.site.product.sql, list(self._open())
        self.checkpoints.update(sql(f"{_CHECKPOINTS} where run_id::text = any(%s)", ids))
        crashes = "case when crashed_at is not distinct from head then crashes else 0 end"
        for run, *row in sql(f"select id::text, status, head, {crashes} from runs_run where id::text = any(%s)", ids):
            self.rows[run] = row

    def _start_a_run(self):
        """With a key, so that a request whose answer was lost can be sent again."""
        number = len(self.runs)
        agent, folder = ("graph", "coder")[number % 2], self.folder / str(number)
        if folder.exists() or (self._is_starting and len(self._open()) < RUNS_AT_ONCE):
            folder.mkdir(exist_ok=True)
            body = {"agent": agent, "key": str(folder), "approve": {"tools": ["pay"]}, **sites.request(agent, folder)}
            if answer := self._ask("POST", "/runs", body):
                self.runs[answer["id"]] = folder

    def _decide(self):
        for approval in (self._ask("GET", "/approvals?status=pending") or {"items": []})["items"]:
            label = Path(approval["value"]["label"])
            choice = self._settle_doubt(label) if approval["kind"] == "in_doubt" else self._choice(label)
            if choice and approval["kind"] == "tool" and choice["decision"] != "reject":
                with Path(choice.get("value", approval["value"])["label"]).open("a") as log:
                    log.write("allowed\n")
            if choice and self._ask("POST", f"/approvals/{approval['id']}", choice):
                self.decided[approval["id"]] = choice["decision"]

    def _choice(self, label):
        decision = random.Random(f"{self.seed} {label.parent.name} {label.name}").choice(_DECISIONS)
        return {"decision": decision, **({"value": {"label": f"{label}-edited"}} if decision == "edit" else {})}

    def _settle_doubt(self, label):
        """As a person would: by looking at whether the call took effect, once it no longer can."""
        pids = [int(line.split()[1]) for line in lines(label) if line.startswith("began")]
        is_over = not pids or _has_ended(pids[-1])
        if "ended" in lines(label):
            return {"decision": "respond", "value": label.name}
        return {"decision": "approve"} if is_over else None

    def _ask(self, method, path, body=None):
        response = self.site.product.send(method, path, body)
        assert response.status_code in (200, 201, 409, 503), f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.is_success else None

    def check(self):
        product = self.site.product
        until(self.site.is_up)
        assert self.checkpoints <= set(product.sql(_CHECKPOINTS)), "a checkpoint was lost"
        for table, key in (("runs_decision", "approval"), ("runs_approval", "id")):
            stored = dict(product.sql(f"select {key}::text, decision from {table}"))
            assert self.decided.items() <= stored.items(), "a decision was lost"
        assert product.sql(_REPEATED) == [], "a finished tool call was made again"
        for run, folder in self.runs.items():
            self._check_run(product.ask("GET", f"/runs/{run}"), folder)

    def _check_run(self, run, folder):
        sql = self.site.product.sql
        assert run["status"] == "finished", run
        numbers = [number for (number,) in sql("select number from runs_checkpoint where run_id = %s", run["id"])]
        assert sorted(numbers) == list(range(len(numbers)))
        fates = {name: self._choice(folder / name)["decision"] if "pay" in name else "approve" for name in RESULTS}
        wanted = [{"approve": name, "edit": f"{name}-edited", "reject": "refused"}[it] for name, it in fates.items()]
        assert sorted(run["output"]["got"]) == sorted(wanted), run
        assert {label.name for label in folder.iterdir()} == set(wanted) - {"refused"}, f"an unasked call in {folder}"
        query = "select asked from runs_decision where run = %s and kind = 'in_doubt' and decision = 'approve'"
        again = "".join(str(asked) for (asked,) in sql(query, run["id"]))
        for label in folder.iterdir():
            log = [line.split()[0] for line in lines(label)]
            assert log.count("ended") == 1 and log.count("began") <= 1 + again.count(str(label)), (label, log)
            assert "pay" not in label.name or log[0] == "allowed", f"{label} was made unapproved"

    def report(self):
        sql, events, waits = self.site.product.sql, defaultdict(list), defaultdict(list)
        for run, moment in sql(_EVENTS):
            events[run].append(moment)
        for (kind, at, going), following in zip(self.faults, [*self.faults[1:], (None, time.time())], strict=True):
            after = [events[run][bisect.bisect(events[run], at + 0.1) :] for run in going]
            wait = max((moments[0] - at for moments in after if moments), default=0)
            waits[kind].append((wait, at + wait < following[1]))
        kinds = Counter(
            kind for (kind,) in sql("select kind from runs_decision where run::text = any(%s)", [*self.runs])
        )
        calls = sum(len(list(folder.iterdir())) for folder in self.runs.values())
        yield f"{len(self.faults)} faults, {len(self.runs)} runs, {calls} tool calls"
        yield f"{len(self.checkpoints)} checkpoints seen during it, decisions: {dict(kinds)}"
        yield "Seconds from a fault until every run had gone on:"
        yield f"{'fault':18} count median longest  longest with no further fault"
        for kind, pairs in sorted(waits.items()):
            seconds, alone = [wait for wait, _ in pairs], [wait for wait, is_alone in pairs if is_alone]
            figures = statistics.median(seconds), max(seconds), max(alone, default=float("nan"))
            yield f"{kind:18} {len(pairs):5} " + " ".join(f"{figure:7.1f}" for figure in figures)


_DECISIONS = ("approve", "approve", "edit", "reject")
_CHECKPOINTS = "select run_id::text, number, checkpoint_id, state from runs_checkpoint"
_REPEATED = """
select later.run_id, later.gist from runs_call as done join runs_call as later using (run_id, kind, request)
where kind = 'tool' and done.status = 'finished' and later.source = 'live' and later.id > done.id
"""
_EVENTS = """
select run_id::text, extract(epoch from created_at)::float from (
    select run_id, created_at from runs_checkpoint union all select run_id, created_at from runs_call
    union all select run_id, created_at from runs_approval) as events order by 2
"""


def _has_ended(pid):
    try:
        return is_gone(psutil.Process(pid))
    except psutil.NoSuchProcess:
        return True


def main():
    parser = argparse.ArgumentParser(description="Kills, suspends and restarts Forkpoint's processes at random.")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it stops what it started
    folder = Path(tempfile.mkdtemp(prefix="forkpoint-storm-"))
    print(f"The data, the tools' logs and the terminal's output stay in {folder}.", flush=True)
    site = Site(folder, FORKPOINT_LEASE=LEASE)
    try:
        storm = Storm(site, options.seed)
        storm.blow(random.Random(options.seed).choices(list(WEIGHTS), list(WEIGHTS.values()), k=options.faults))
        print(*storm.report(), sep="\n", flush=True)
        storm.check()
        print("Nothing was lost, repeated, made unapproved or stuck.")
    finally:
        (folder / "printed.txt").write_text(site.printed)
        site.stop()


if __name__ == "__main__":
    main()
