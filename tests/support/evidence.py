"""What a site looked like when the fault test stopped, so that the cause can be found afterwards."""

import contextlib
import os
import shutil
import signal
import time
from pathlib import Path

import psutil
import psycopg

from tests.support.site import send

_QUERIES = {
    "runs that have not finished": """
        select id, agent, status, head, holder, worker, crashes, stop_due, note, error from runs_run
        where status not in ('finished', 'cancelled')""",
    "their last calls": """
        select run_id, call.id, name, gist, source, call.status, call.seconds, call.created_at::text
        from runs_call as call join runs_run as run on run.id = run_id
        where run.status not in ('finished', 'cancelled') and call.head >= run.head - 3 order by run_id, call.id""",
    "pending approvals": "select run_id, id, kind, key, created_at::text from runs_approval where status = 'pending'",
    "agents": "select name, is_loading, offered_by, error from runs_agent",
    "leases": "select objid, pid, granted from pg_locks where locktype = 'advisory' and objsubid = 2",
    "jobs": "select id, queue_name, status, args, worker_id from procrastinate_jobs",
    "sessions": """
        select pid, application_name, state, wait_event, pg_blocking_pids(pid), (now() - state_change)::text,
               left(query, 100) from pg_stat_activity where backend_type = 'client backend'""",
}


def collect(site):
    """Writes the processes and the database's state to evidence.txt, and returns its path. It changes nothing."""
    path = site.folder / "evidence.txt"
    path.write_text("\n".join([*_processes(site), *_rows(site), ""]))
    with contextlib.suppress(OSError):
        shutil.copy(site.product.data / "postgres.log", site.folder / "postgres-at-the-stop.log")
    return path


def add_stacks(site):
    """Aborts every Python process of the site, upon which each prints the stacks of its threads.

    They need PYTHONFAULTHANDLER. Those of agent processes go to evidence.txt, and the others to the journal.
    """
    pythons = [process for process in site.everyone() if site.is_named(process, "python")]
    with (site.folder / "evidence.txt").open("a") as evidence:
        for process in reversed(pythons):  # children first, since they end with their parents
            with contextlib.suppress(OSError, psutil.Error), contextlib.ExitStack() as stack:
                errors = Path(f"/proc/{process.pid}/fd/2")
                own_file = stack.enter_context(errors.open(errors="replace")) if errors.is_file() else None
                site.write(f"Aborting {process.pid}")
                process.rlimit(psutil.RLIMIT_CORE, (0, 0))
                send([process], signal.SIGABRT)
                send([process], signal.SIGCONT)
                time.sleep(0.2)
                evidence.write(f"\n== {process.pid}\n{own_file.read()}" if own_file else "")


def _processes(site):
    yield f"{time.strftime('%H:%M:%S')}, load {os.getloadavg()}\n\n== processes: id, parent, state, age, command"
    for process in site.everyone():
        with contextlib.suppress(psutil.Error):
            age, command = time.time() - process.create_time(), " ".join(process.cmdline())
            yield f"{process.pid} {process.ppid()} {process.status()} {age:.0f} s {command[-150:]}"


def _rows(site):
    try:
        with psycopg.connect(site.database, autocommit=True, connect_timeout=5) as connection:
            connection.execute("set statement_timeout = '5s'")
            for title, query in _QUERIES.items():
                cursor = connection.execute(query)
                yield f"\n== {title}: {', '.join(column.name for column in cursor.description)}"
                yield from (" | ".join(map(str, row)) for row in cursor)
    except psycopg.Error as error:
        yield f"\nThe database does not answer: {error}"
