"""The PostgreSQL NOTIFY channels. A notice only wakes its listener, which then reads the rows."""

PAGES = "forkpoint_pages"  # payload: the groups to wake, separated by spaces
WORKERS = "forkpoint_workers"  # payload: "stop RUN HOLDER" or "reload"

RUNS = "runs"
AGENTS = "agents"
APPROVALS = "approvals"
ACCESS = "access"  # every socket is in it


def run_group(run: object) -> str:
    return f"run.{run}"


def family_group(family: object) -> str:
    return f"family.{family}"


def status_groups(run: object, family: object) -> str:
    return f"{run_group(run)} {family_group(family)} {RUNS} {APPROVALS}"
