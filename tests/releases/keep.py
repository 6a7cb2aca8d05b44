"""Writes this release's fixture: `python -m tests.releases.keep`. An earlier release's is never written again."""

import gzip
import json
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from debugger.postgres import binaries
from tests.support.people import join, owner_of
from tests.support.product import ROOT, Product, Run, replace
from tests.support.run_files import exported

HERE = Path(__file__).parent
# These name the machine that made them, or are made again at every start.
LEFT_OUT = ("runs_agent", "django_session", "accounts_secret", "procrastinate_*", "runs_pin")


def answers(product):
    """All that the API says of what is stored."""
    paths = ["/runs", "/approvals", "/audit"]
    for run in product.items("/runs"):
        base = f"/runs/{run['id']}"
        paths += [f"{base}/{part}" for part in ("checkpoints", "calls", "notes")]
        paths += [f"{base}/calls/{call['id']}" for call in product.items(f"{base}/calls")]
        for row in product.items(f"{base}/checkpoints"):
            paths += [f"{base}/checkpoints/{row['number']}{part}" for part in ("", "/store")]
    return {path: product.ask("GET", path) for path in paths}


def named(product, name):
    return next(Run(product, run) for run in product.items("/runs") if run["name"] == name)


def record(product):
    def start():
        return product.start("desk", {"messages": ["hi"]}, approve={"tools": ["pay"]}).wait("waiting").answer("yes")

    first = start().wait("waiting").decide("approve", reason="Checked.").wait("finished")
    fork = first.fork(first.before("settle"), replace("/order/amount/value", "5.00")).wait("waiting")
    runs = {"first": first, "fork": fork.decide("approve").wait("finished"), "waiting": start().wait("waiting")}
    runs["coder"] = product.finished("coder", {"task": "Work."})
    runs["filer"] = product.finished("filer", {"task": "Work."}, sandbox="os")
    for name, run in runs.items():
        product.ask("PUT", f"{run.path}/name", {"name": name})
    product.ask("PUT", f"{first.path}/checkpoints/2/note", {"text": "Read here."})
    join(owner_of(product), product, "the-viewer", "viewer")
    product.sql("delete from runs_log where kind = 'traceback'")  # it has this machine's paths


def main():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        with Product(HERE, data=Path(folder, "data"), first_start=True) as product:
            record(product)
            options = ["--inserts", "--no-owner", *(f"--exclude-table-data={name}" for name in LEFT_OUT)]
            dump = subprocess.check_output([binaries.find(None, {}) / "pg_dump", *options, product.database], text=True)
            for path, plain in ((sys.prefix, "/python"), (str(ROOT), "/project")):  # a run keeps where its source was
                dump = dump.replace(path, plain).replace(path.encode().hex(), plain.encode().hex())
            kept = {"sql": re.sub(r"(?m)^(--|\\).*\n", "", dump), "answers": answers(product)}
            run_file = exported(named(product, "filer"))
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    for name, data in (("json.gz", gzip.compress(json.dumps(kept).encode(), mtime=0)), ("forkpoint", run_file)):
        with (HERE / f"{version}.{name}").open("xb") as file:
            file.write(data)


if __name__ == "__main__":
    main()
