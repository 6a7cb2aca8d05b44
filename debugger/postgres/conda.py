"""`python conda.py SPEC PREFIX` installs one package from conda-forge."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def fetch(spec: str, prefix: Path) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
        gateway = Gateway(cache_dir=Path(scratch, "index"))
        records = await solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=VirtualPackage.detect())
        await install(records, prefix, cache_dir=Path(scratch, "packages"), show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    try:
        asyncio.run(fetch(sys.argv[1], Path(sys.argv[2])))
    except Exception as error:
        sys.exit(f"conda-forge: {error}")
    os._exit(0)  # the installer's threads can crash an interpreter that shuts down
