"""Whose change a write is, when calls run side by side."""

from types import SimpleNamespace

from forkpoint.integrations.files.folder import Folder
from forkpoint.integrations.files.open_files import OpenFile
from forkpoint.integrations.files.recorder import Author, FileRecorder


def test_a_write_is_its_calls_though_another_call_is_still_storing_its_end(tmp_path):
    path = tmp_path / "log"
    live = [SimpleNamespace(row=row, task=None) for row in (1, 2)]
    writer = SimpleNamespace(take_files_from=lambda source: None, commit_files=lambda: None)
    recorder = FileRecorder(writer, SimpleNamespace(live=live, task=lambda: None), Folder(str(tmp_path)))

    def opened_by(call):
        with recorder.changing([str(path)], appends=True, author=Author(calls=(call,))):
            file = path.open("a")
            recorder.watch(str(path), OpenFile(file.fileno()))
        return file

    with opened_by(1) as first:
        with opened_by(2) as second:
            second.write("2")
        recorder.settle(ending_call=2)
        first.write("11")
    recorder.settle(ending_call=1)
    assert [(it.calls, it.after.size) for it in recorder.made if it.after and it.after.size] == [([2], 1), ([1], 3)]
