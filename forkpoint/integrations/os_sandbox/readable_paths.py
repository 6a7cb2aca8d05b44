"""What a sandbox can read: the interpreter, its packages, the system's programs, and what the run was given."""

from __future__ import annotations

import itertools
import os
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path, PurePath

from forkpoint.errors import InvalidError

_SYSTEM = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/local/lib"),
    *("/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types", "/etc/fonts", "/etc/matplotlibrc"),
    *("/usr/share/zoneinfo", "/usr/share/fonts", "/usr/local/share/fonts", "/usr/share/matplotlib"),
    *("/dev/urandom", "/dev/random", "/dev/zero", "/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu"),
)
# DuckDB, joblib and threadpoolctl fail if these exist and cannot be read. The sandbox follows "self" for itself.
_OF_ITS_PROCESS = tuple(f"/proc/self/{it}" for it in ("cgroup", "maps", "stat", "statm", "status"))
_CGROUP_LIMITS = ("cpu.max", "memory.max", "cpu.cfs_quota_us", "cpu.cfs_period_us", "memory.limit_in_bytes")
_LIBRARY = str(Path(__file__).parents[2])
_PACKAGES = ("site-packages", "dist-packages")


def import_path() -> list[str]:
    """The agent's, less the project and whatever else is not installed."""
    standard = sysconfig.get_path("stdlib")
    return [it for it in sys.path if PurePath(it).name in _PACKAGES or PurePath(it).is_relative_to(standard)]


def of_interpreter(project: str) -> list[str]:
    own = [sys.executable, f"{sys.prefix}/pyvenv.cfg", f"{sys.base_prefix}/lib", f"{sys.base_prefix}/share/zoneinfo"]
    found = [os.path.realpath(it) for it in (*_SYSTEM, *own, *import_path(), _LIBRARY)]
    for what, private in (("project", Path(project)), ("home folder", Path.home().resolve())):
        around = next((it for it in found if private.is_relative_to(it)), None)
        if around and set(private.parts).isdisjoint(_PACKAGES):
            raise InvalidError(f"The sandbox must read {around}, and so cannot hide the {what} {private}. Move that.")
    return [*found, *_OF_ITS_PROCESS, *_cgroup_limits()]


def _cgroup_limits() -> Iterator[str]:
    """The files with the limits of this process's control groups, and of those at the top."""
    groups = Path("/proc/self/cgroup")
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, group = line.split(":", 2)
        for folder in itertools.product({"", *controllers.split(",")}, {"", group}):
            yield from (f"/sys/fs/cgroup/{'/'.join(folder)}/{name}" for name in _CGROUP_LIMITS)
