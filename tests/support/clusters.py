"""An empty database with its tables, made once by the product itself, and copied for each test server."""

import fcntl
import hashlib
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".pytest_cache/clusters"
MADE_FROM = ("*/migrations/*.py", "debugger/*/migrations/*.py", "debugger/postgres/*.py", "debugger/settings.py")
SETTINGS = []  # lines of postgresql.conf for each copy


def copy_to(data, first_start):
    """`first_start` starts and stops a server on the folder that it is given."""
    CACHE.mkdir(parents=True, exist_ok=True)
    template = CACHE / _key()
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not template.is_dir():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                assert first_start(Path(scratch, "data")) == 0
                for old in CACHE.glob("made-from-*"):
                    old.rename(Path(scratch, old.name))
                Path(scratch, "data/postgres").rename(template)
        data.mkdir(mode=0o700, parents=True)
        subprocess.run(["cp", "-a", template, data / "postgres"], check=True)  # shutil would not keep the owner
    with (data / "postgres/cluster/postgresql.auto.conf").open("a") as settings:
        settings.writelines(f"{line}\n" for line in SETTINGS)


def _key():
    files = sorted(file for pattern in (*MADE_FROM, "constraints.txt") for file in ROOT.glob(pattern))
    return "made-from-" + hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
