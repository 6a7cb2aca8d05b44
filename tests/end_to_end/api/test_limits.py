"""Past a limit comes a clear refusal or a marked cut. test_api.py has those of a body's shape."""

import html
import re
import socket

from forkpoint.store.postgres.connection import Database
from forkpoint.values import blobs
from tests.support.product import add


def test_a_request_that_is_too_large_is_refused_before_it_has_arrived(product):
    url = product.client.base_url
    with socket.create_connection((url.host, url.port), timeout=30) as connection:
        connection.sendall(b"POST /api/v1/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 413"
    unannounced = product.client.post("/runs", content=(b" " * (1 << 20) for _ in range(33)))
    assert unannounced.status_code == 413 and "at most 32 MB" in unannounced.json()["detail"]


def test_values_that_one_statement_cannot_hold_commit_together(product, monkeypatch):
    monkeypatch.setattr(blobs, "PART_BYTES", 500)
    value, writer, reader = [f"part {n} " * 40 for n in range(9)], *map(Database, [product.database] * 2)
    with writer.connection, reader.connection:
        with writer.transaction():
            cell = writer.codec.encoder().exact(value)
        assert reader.codec.decode(cell) == value


def test_a_long_text_is_read_a_part_at_a_time_and_nothing_is_skipped(product):
    text = "".join(f"{n}," for n in range(70_000))
    run = product.finished("counter", {"gates": "", "n": 0, "to": 1}).do(
        "continue", {"input": {"gates": text, "n": []}}
    )
    with product.signed_in() as pages:
        shown, parts = pages.get(f"{run.wait('failed').path}/?tab=state").text, []
        while more := re.search(r'hx-get="([^"]+)"[^>]+>[\d,]+ more character', shown):
            shown = pages.get(html.unescape(more[1])).text
            parts.append(re.search(r">([\d,]+)</span>", shown)[1])
    assert len(parts) == 3 and "".join(parts) == text


def test_a_long_error_is_cut_in_its_middle_with_a_mark(coder, product):
    run = coder("raise ValueError('start' + 'e' * 300_000 + 'end')", "final_answer(1)").wait("finished")
    texts = product.sql(
        "select error from runs_call where run_id = %s union select text from runs_log where run_id = %s",
        run.id,
        run.id,
    )
    long = [text for (text,) in texts if "starte" in text]
    assert long and all(len(text) < 201_000 and "[cut: " in text and "eend" in text for text in long)


def test_a_page_has_only_the_start_of_a_very_long_text(product):
    text = "é\\" * 600_000
    run = product.finished("case", config={"case": "typed"})
    fork = run.fork(2, add("/odd/0", text), paused=True)
    with product.signed_in() as pages:
        shown = pages.get(f"{fork.path}/?at=2&tab=changes").text
    assert shown.count("more of 5 MB") and "é\\" * 1000 in shown and len(shown) < 100_000
    assert fork.state(2)["odd"][0] == text
