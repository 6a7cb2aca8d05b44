"""Reading stored values."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

from forkpoint.values.cells import Cells
from forkpoint.values.stored_value import Value
from tests.support.product import PATIENCE


def test_a_value_that_waits_for_the_database_does_not_hold_up_another():
    is_fetching, may_go_on = threading.Event(), threading.Event()

    def fetch(keys):
        is_fetching.set()
        may_go_on.wait()
        return dict.fromkeys(keys, b'["list",[]]')

    with ThreadPoolExecutor(2) as pool:
        waiting = pool.submit(lambda: Value.parse(json.dumps({"#": "0" * 32}), Cells(fetch)).kind)
        is_fetching.wait()
        try:
            assert pool.submit(lambda: Value.parse("1", Cells(fetch)).kind).result(PATIENCE) == "scalar"
        finally:
            may_go_on.set()
    assert waiting.result() == "list"
