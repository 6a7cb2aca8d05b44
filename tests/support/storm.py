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
import traceback
from collections import Counter, defaultdict
from pathlib import Path

from tests.support import evidence, network
from tests.support import site as sites
from tests.support.faults import LEASE, WEIGHTS, Faults, has_ended
from tests.support.product import is_gone, until
from tests.support.site import AWAY, RESULTS, Site, family, lines

RUNS_AT_ONCE = 4


class Storm:
    def __init__(self, site, seed):
        self.site, self.seed, self.folder = site, seed, site.folder / f"storm-{seed}"
        self.folder.mkdir()
        self.runs, self.rows, self.checkpoints, self.decided, self.faults = {}, {}, set(), {}, []
        self._is_starting, self._over, self._errors = True, threading.Event(), []

    def blow(self, kinds):
        """Strikes with each kind in turn, then lets every run end."""
        chance = random.Random(self.seed)
        faults = self._faults = Faults(self.site, chance, self)
        duties = self._observe, self._start_a_run, self._decide
        threads = [threading.Thread(target=self._repeat, args=[duty]) for duty in duties]
        for thread in threads:
            thread.start()
        try:
            for kind in kinds:
                self.site.write(f"Fault {len(self.faults) + 1}: {kind}")
                self._strike(faults, kind)
                print(len(self.faults), kind, flush=True)
                if chance.random() < 0.5:  # otherwise the next fault meets the recovery from this one
                    self._wait_for_progress()
                time.sleep(chance.uniform(0, 0.5))
            self._is_starting = False
            faults.wait_until_over()
            until(self.site.is_up, "the database to be back")  # every run may have ended during a polite shutdown
            until(lambda: self._errors or not self._open(), "every run to end")
            assert not self._errors
        except AssertionError as error:
            self.site.write(f"Stopped: {error}")
            found = f"{self._open()}\n{self._errors}\nSee {evidence.collect(self.site)} and the journal beside it."
            raise AssertionError(f"After fault {len(self.faults)}: {error}\n{found}") from error
        finally:
            self._over.set()
            for thread in threads:
                thread.join()

    def _strike(self, faults, kind):
        def has_struck():
            if (self.site.second is None or is_gone(self.site.second)) and self.site.is_up():
                self.site.start_second()
            going = [run for run, row in self._open().items() if row[0] in ("running", "queued")]
            assert not self._errors
            now = time.time()
            return going and getattr(faults, kind)() and (kind, now, going)

        self.faults.append(until(has_struck, f"a victim for {kind}"))

    def _wait_for_progress(self):
        heads = {run: row[1] for run, row in self._open().items()}
        until(
            lambda: self._errors or all(row[1] != heads.get(run, -1) for run, row in self._open().items()), "progress"
        )
        assert not self._errors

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
                self.site.write(traceback.format_exc())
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
                if approval["kind"] == "in_doubt":
                    self.site.write(f"In doubt: {label} had {lines(label)}, so {choice['decision']}")

    def _choice(self, label):
        decision = random.Random(f"{self.seed} {label.parent.name} {label.name}").choice(_DECISIONS)
        return {"decision": decision, **({"value": {"label": f"{label}-edited"}} if decision == "edit" else {})}

    def _settle_doubt(self, label):
        """As a person would: by looking at whether the call took effect, once it no longer can."""
        is_over = all(has_ended(line) for line in lines(label) if line.startswith("began"))
        if "ended" in lines(label):
            return {"decision": "respond", "value": label.name}
        return {"decision": "approve"} if is_over else None

    def _ask(self, method, path, body=None):
        response = self.site.product.send(method, path, body)
        assert response.status_code in (200, 201, 409, 503), f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.is_success else None

    def insist(self, method, path, body=None):
        """Sends a request until it is not refused for now. One whose answer was lost may then be too late."""

        def answered():
            with contextlib.suppress(*AWAY):
                response = self.site.product.send(method, path, body)
                return response.status_code != 503 and response

        response = until(answered, f"an answer to {method} {path}")
        assert response.is_success or response.status_code in (404, 409), f"{method} {path}: {response.text}"
        return response.content and response.json()

    def check(self):
        product = self.site.product
        until(self.site.is_up)
        assert self.checkpoints <= set(product.sql(_CHECKPOINTS)), "a checkpoint was lost"
        for table, key in (("runs_decision", "approval"), ("runs_approval", "id")):
            stored = dict(product.sql(f"select {key}::text, decision from {table}"))
            assert self.decided.items() <= stored.items(), "a decision was lost"
        assert product.sql(_REPEATED, [*self.runs]) == [], "a finished tool call was made again"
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
        marked = Counter(number for (number,) in sql(_RESTARTED_ROUNDS, run["id"]))
        for number, starts in Counter(map(int, lines(folder.with_suffix(".starts")))).items():
            assert starts <= 1 + marked[number], f"round {number} of {run['id']} began again with no mark"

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
        if kills := self._faults.kill_seconds:
            yield f"Seconds to kill a runaway node: median {statistics.median(kills):.2f}, longest {max(kills):.2f}"
        yield "Seconds from a fault until every run had gone on:"
        yield f"{'fault':18} count median longest  longest with no further fault"
        for kind, pairs in sorted(waits.items()):
            seconds, alone = [wait for wait, _ in pairs], [wait for wait, is_alone in pairs if is_alone]
            figures = statistics.median(seconds), max(seconds), max(alone, default=float("nan"))
            yield f"{kind:18} {len(pairs):5} " + " ".join(f"{figure:7.1f}" for figure in figures)


_DECISIONS = ("approve", "approve", "edit", "reject")
_CHECKPOINTS = "select run_id::text, number, checkpoint_id, state from runs_checkpoint"
# Only in the runs that are checked: a runaway node makes one call again and again.
_REPEATED = """
select later.run_id, later.gist from runs_call as done join runs_call as later using (run_id, kind, request)
where kind = 'tool' and done.status = 'finished' and later.source = 'live' and later.id > done.id
  and run_id::text = any(%s)
"""
_RESTARTED_ROUNDS = """
select round from runs_log as log join (
    select run_id, checkpoint_id, rank() over (order by number) - 1 as round from runs_checkpoint
    where run_id = %s and next = '{first}') as first on (first.run_id, first.checkpoint_id) = (log.run_id, log.step)
where kind = 'restart'
"""
_EVENTS = """
select run_id::text, extract(epoch from created_at)::float from (
    select run_id, created_at from runs_checkpoint union all select run_id, created_at from runs_call
    union all select run_id, created_at from runs_approval) as events order by 2
"""


def main():
    parser = argparse.ArgumentParser(description="Kills, suspends and restarts Forkpoint's processes at random.")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it stops what it started
    folder = Path(tempfile.mkdtemp(prefix="forkpoint-storm-"))
    print(f"The data, the tools' logs and a journal stay in {folder}.", flush=True)
    site = Site(folder, FORKPOINT_LEASE=LEASE, PYTHONFAULTHANDLER=1)
    try:
        storm, weights = Storm(site, options.seed), dict(WEIGHTS)
        try:
            site.add_a_host()
        except network.NotAllowedError as error:
            print(f"The network is not cut, since this machine allows no network namespaces. {error}", flush=True)
            del weights["cut_network"]
        storm.blow(random.Random(options.seed).choices(list(weights), list(weights.values()), k=options.faults))
        print(*storm.report(), sep="\n", flush=True)
        storm.check()
        print("Nothing was lost, repeated, made unapproved or stuck.")
    except Exception:
        if not (folder / "evidence.txt").exists():
            evidence.collect(site)
        evidence.add_stacks(site)
        raise
    finally:
        site.stop()


if __name__ == "__main__":
    main()
