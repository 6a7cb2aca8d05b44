"""What counts as a tool's own effect, and that listening for it is safe."""

import dataclasses
import datetime
import json
import logging
import os
import re
import socket
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from langchain_core.messages import HumanMessage

from forkpoint.integrations.effect_detector import EffectDetector
from forkpoint.recording import profile_hook

DATABASE = sqlite3.connect(":memory:")


@dataclasses.dataclass
class Order:
    number: int


def found_in(work):
    listener = EffectDetector("", None)
    with profile_hook.listening(listener):
        listener.begin()
        work()
    assert sys.getprofile() is None
    return listener.found


def test_work_on_values_is_no_effect():
    def work():
        logging.getLogger("quiet").debug("%s", os.getenv("HOME"))
        text = json.dumps({"at": datetime.datetime.now().isoformat(), "file": (Path("a") / "b").name})
        return [HumanMessage(re.sub("a", "b", text).upper()), sorted({Order(1).number}), os.environ.get("PATH")]

    assert found_in(work) == ""


@pytest.mark.parametrize(
    ("work", "name"),
    [
        (lambda: open(os.devnull, "w").close(), "open"),
        (lambda: Path(os.devnull).write_text(""), "write_text"),
        (lambda: DATABASE.execute("select 1"), "sqlite3.execute"),
        (lambda: os.waitpid(os.posix_spawnp("true", ["true"], {}), 0), "posix_spawnp"),
        (lambda: socket.socket().close(), "socket"),
        (lambda: threading.Thread().start(), "threading"),
        (lambda: [len("") for _ in range(30_000)], "more code than can be followed"),
    ],
)
def test_what_may_leave_the_process_is_named(work, name):
    assert name in found_in(work)


def test_another_profiler_is_left_alone_and_nothing_is_claimed():
    def other(*event):
        pass

    listener = EffectDetector("", None)
    sys.setprofile(other)
    try:
        with profile_hook.listening(listener):
            listener.begin()
        assert sys.getprofile() is other and "profiler" in listener.found
    finally:
        sys.setprofile(None)


def test_many_threads_can_listen_at_once():
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(found_in, [lambda: len("")] * 2000)) == {""}
