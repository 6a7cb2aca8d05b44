"""Reading a stock saver's database."""

import shutil
import sqlite3

import graph_shapes
import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from forkpoint.errors import ForkpointError
from runs.import_sources import threads


@pytest.mark.parametrize("source", ["postgresql://u:se@cret@/db", "postgresql://u:se/cret@/db", "mysql://u:secret@/db"])
def test_an_address_that_is_written_wrongly_is_not_quoted(source):
    with pytest.raises(ForkpointError, match="percent-encoded") as refusal:
        threads.listed(source)
    assert "cret" not in str(refusal.value)


@pytest.mark.parametrize("parts", [("", "-wal"), ("", "-wal", "-shm"), ("",)])
def test_sqlite_is_read_with_its_log_and_left_as_it_was(tmp_path, parts):
    live, folder = tmp_path / "live.db", tmp_path / "copy"
    folder.mkdir()
    connection = sqlite3.connect(live, check_same_thread=False)
    graph_shapes.chain("a", checkpointer=SqliteSaver(connection)).invoke({"trail": []}, {"thread_id": "t"})
    if "-wal" not in parts:
        connection.close()
    for part in parts:
        shutil.copy(f"{live}{part}", folder)
    connection.close()

    def files():
        return {path.name: path.name.endswith("-shm") or path.read_bytes() for path in folder.iterdir()}

    before = files()
    assert [row[:2] for row in threads.listed(str(folder / "live.db"))] == [("t", 3)]
    with pytest.raises(ForkpointError, match=r"no thread 'tt'\. Did you mean 't'"):
        threads.copied(str(folder / "live.db"), "tt")
    assert files() == before
