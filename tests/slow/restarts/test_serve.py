"""Stopping `serve`, and what outlives that."""

from tests.support.product import COUNTER, Product, is_gone, until


def test_ctrl_c_leaves_nothing_behind_and_a_restart_has_everything(tmp_path):
    data = tmp_path / "a folder" / "with spaces"
    with Product(COUNTER, data=data, cwd=tmp_path, env={"FORKPOINT_TOKEN": None}, first_start=True) as first:
        done, going = first.finished("graph"), first.start("graph", {"to": 1, "gates": str(tmp_path)})
        until(lambda: "counting 1" in going.logs())
        processes = first.descendants()
        assert first.stop() == 0
    assert all(map(is_gone, processes)) and "Traceback" not in first.printed and "lost" not in first.printed

    (tmp_path / "1").touch()
    with Product(COUNTER, data=data, cwd=tmp_path, env={"FORKPOINT_TOKEN": None}) as second:
        done.product = going.product = second
        assert second.token == first.token and len(second.token) > 30
        assert going.read()["status"] == "paused"
        assert going.do("resume").wait("finished").output["n"] == 1
        assert done.fork(2).wait("finished").output == done.output


def test_after_kill_9_nothing_stays_and_a_run_goes_on_by_itself(tmp_path):
    with Product(COUNTER, data=tmp_path / "data") as first:
        going = first.start("graph", {"to": 1, "gates": str(tmp_path)})
        until(lambda: "counting 1" in going.logs())
        processes = first.descendants()
        first.process.kill()
    with Product(COUNTER, data=tmp_path / "data") as going.product:
        until(lambda: all(map(is_gone, processes)), patience=15)
        (tmp_path / "1").touch()
        assert going.wait("finished").output["n"] == 1
