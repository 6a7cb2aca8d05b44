"""Runs a recording as a regression test, and says what came of it."""

from __future__ import annotations

from collections.abc import Iterator

from forkpoint.errors import ForkpointError, InvalidError, nearest
from forkpoint.hosting import orders
from forkpoint.replay import reports
from forkpoint.text import plural, printable
from runs.actions import regression_runs
from runs.models import Run, Status
from runs.queries import runs, timeline, values
from runs.worker import command_processes


def replay(keys: list[str], database: str, options: regression_runs.RegressionOptions) -> Iterator[tuple[bool, str]]:
    """For each run, whether today's code does the same, and the report."""
    found = [runs.get(key) for key in keys]
    nodes = [name for run in found for name in timeline.nodes_after(run, 0)]
    for name in set(options.hold) - set(nodes):
        raise InvalidError(f"--hold: no node {name!r} ran. {nearest(name, nodes)}")
    with command_processes.started(database) as processes:
        for run in found:
            try:
                is_same, report = _outcome(processes, run, options)
            except ForkpointError as error:
                is_same, report = False, f"It could not be replayed. {error}"
            yield is_same, printable(f"{run.id}: {report}" if len(found) > 1 else report)


def _outcome(
    processes: command_processes.CommandProcesses, run: Run, options: regression_runs.RegressionOptions
) -> tuple[bool, str]:
    stretches, skipped = regression_runs.stretches(run), list[tuple[str, str]]()
    doubts: list[str] = []
    for stretch in stretches:
        if differing := _differing(processes, stretch, options, skipped, doubts):
            return False, _report(differing)
    imported = (stretches[0].run.forked_at or 0) if stretches else run.head or 0
    before = f" The {plural(imported, 'step')} that it inherits from an import cannot be replayed." if imported else ""
    steps = plural((run.head or 0) - imported, "step")
    limits = f"{before}{reports.not_run(skipped)}{reports.doubts(doubts)}"
    return True, f"The same: {steps} of {run.agent} replayed, with no difference.{limits}"


def _differing(
    processes: command_processes.CommandProcesses,
    stretch: regression_runs.ReplaySegment,
    options: regression_runs.RegressionOptions,
    skipped: list[tuple[str, str]],
    doubts: list[str],
) -> Run | None:
    """Adds to `skipped` what the replay did not run, and to `doubts` what of a recorded agent was not today's."""
    replay, guard = None, orders.Guard(str(stretch.run.id), allows_network=options.allow_network)
    try:
        for turn in [None, *(given for after, given in values.turns_of(stretch.run) if after >= stretch.start)]:
            with processes.process(stretch.run.agent, guard, regression_runs.recipe_for(stretch)) as process:
                if replay and turn:
                    regression_runs.take_turn(replay, turn, process.holder)
                else:
                    replay, seeding = regression_runs.begin(stretch, options, process.holder)
                    if seeding:
                        processes.ask(process, seeding)
                processes.ask(process, orders.Run(str(replay.id), process.holder))
            replay.refresh_from_db()
            if replay.departure:
                regression_runs.keep(replay)
                return replay
            if replay.status != Status.FINISHED:
                break
        if replay:
            skipped.extend(regression_runs.skipped(replay))
            doubts.extend(replay.warnings if replay.recipe else ())
        return None
    finally:
        if replay:
            regression_runs.drop(replay)


def _report(replay: Run) -> str:
    row = timeline.checkpoints(replay).filter(number=replay.departure["checkpoint"]).first()
    return f"{reports.difference(replay.departure, row)}\nThe replay is kept as run {replay.id}."
