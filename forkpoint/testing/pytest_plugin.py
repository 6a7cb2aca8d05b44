"""Has pytest collect `*.forkpoint` files. Every suite loads this module, so it imports nothing until a file runs."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from forkpoint.testing.runner import Runner

_FLAG = "--forkpoint-"
_RUNNER = pytest.StashKey["Runner"]()


class ForkpointWarning(UserWarning):
    """A test passed, and there is something to know about it."""


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("forkpoint").addoption
    add(f"{_FLAG}behaviour", action="store_true", help="also run behaviour tests, which call the model")
    add(f"{_FLAG}update", action="store_true", help="record the files that differ again, with live models")
    add(f"{_FLAG}allow-tool", action="append", default=[], metavar="NAME", help="in an update, let it run for real")
    add(f"{_FLAG}trust", action="store_true", help="replay files from outside the project too")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "forkpoint: a recorded run, replayed as a test")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    return RecordedRun.from_parent(parent, path=file_path) if file_path.suffix == ".forkpoint" else None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    if isinstance(item, Replay) and isinstance(nextitem, Replay):
        item.following = nextitem.path


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = terminalreporter.stats.get("passed", ()) if terminalreporter.config.option.forkpoint_update else ()
    for report in reports:
        for text in (value for name, value in report.user_properties if name == "forkpoint_update"):
            terminalreporter.write_sep("=", report.nodeid)
            terminalreporter.write_line(text)


class RecordedRun(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        item = Replay.from_parent(self, name=self.path.stem)
        item.add_marker("forkpoint")
        yield item


class Replay(pytest.Item):
    following: Path | None = None  # the file that this process runs next

    def runtest(self) -> None:
        outcome = _runner(self.config).run(self.path, self.following)
        if outcome.verdict.name == "SKIPPED":
            pytest.skip(outcome.report)
        if outcome.verdict.name == "FAILED":
            pytest.fail(outcome.report, pytrace=False)
        self.add_report_section("call", "forkpoint", outcome.report)
        if outcome.is_updated:
            self.user_properties.append(("forkpoint_update", outcome.report))
        if outcome.warning:
            warnings.warn_explicit(outcome.warning, ForkpointWarning, str(self.path), 1)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name


def _runner(config: pytest.Config) -> Runner:
    from forkpoint.hosting.file_replay.client import Interpreter
    from forkpoint.store.call_names import ON_LOADING
    from forkpoint.testing.runner import Options, Runner

    if _RUNNER not in config.stash:
        given, here = config.option, config.invocation_params.dir
        folder = config.rootpath if config.inipath and here.is_relative_to(config.rootpath) else here
        allowed = [it for it in given.forkpoint_allow_tool if given.forkpoint_update or it.startswith(ON_LOADING)]
        options = Options(
            folder, _FLAG, given.forkpoint_behaviour, given.forkpoint_update, given.forkpoint_trust, allowed
        )
        config.stash[_RUNNER] = Runner(options, Interpreter())
        config.add_cleanup(config.stash[_RUNNER].close)
    return config.stash[_RUNNER]
