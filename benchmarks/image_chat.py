"""A chat of 20 turns that each bring an image, 40 MB in all, and then turns of one word."""

from __future__ import annotations

import base64
import io
import os
import statistics
import time
from typing import Any

import psutil
from PIL import Image

from benchmarks import ours
from benchmarks.figures import Figure, since, timed
from tests.support.product import Product

TURNS, SIDE = 20, 816  # an image of noise with sides of this many pixels takes 2 MB
SETTLE_SECONDS = 3


def measure() -> list[Figure]:
    with ours.served(f"{ours.AGENTS}/chat.py:chat") as product:
        plain_turns = _short_turns(product.finished("chat", _said("Hello")), "with no image")
        empty, before, images = ours.stored_bytes(product), _memory(product), [_image() for _ in range(TURNS)]
        run = product.finished("chat", _shown(images[0]))
        for image in images[1:]:
            _take_turn(run, _shown(image))
        stored, turns = ours.stored_bytes(product) - empty, _short_turns(run, "with the images")
        listed = len(product.send("GET", "/runs").content)
        whole = timed(lambda: product.send("GET", run.path))
        time.sleep(SETTLE_SECONDS)
        after = _memory(product)
    return [
        Figure("image chat: the images", sum(map(len, images)) / 1e6, "MB"),
        Figure("image chat: stored", stored / 1e6, "MB"),
        *turns,
        *plain_turns,
        Figure("image chat: GET /runs", listed / 1e3, "KB"),
        Figure("image chat: GET /runs/ID, with the whole output", whole, "ms"),
        *(
            Figure(f"image chat: {name} {when}", sizes[name], "MB")
            for name in before
            for when, sizes in (("before", before), ("afterwards", after))
        ),
    ]


def _image() -> bytes:
    Image.frombytes("RGB", (SIDE, SIDE), os.urandom(3 * SIDE * SIDE)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _said(content: Any) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": content}]}


def _shown(image: bytes) -> dict[str, Any]:
    address = f"data:image/png;base64,{base64.b64encode(image).decode()}"
    return _said([{"type": "text", "text": "What is this?"}, {"type": "image_url", "image_url": {"url": address}}])


def _short_turns(run: Any, name: str) -> list[Figure]:
    """The processor time is that of every process, with PostgreSQL, up to when the next spare process is ready."""
    times, used = [], []
    time.sleep(SETTLE_SECONDS)
    for _ in range(5):
        before = ours.processor_seconds(run.product)
        times.append(_take_turn(run, _said("Thanks")))
        time.sleep(SETTLE_SECONDS)
        used.append((ours.processor_seconds(run.product) - before) * 1000)
    return [
        Figure(f"image chat: a turn of one word, {name}", statistics.median(times), "ms"),
        Figure(f"image chat: its processor time, {name}", statistics.median(used), "ms"),
    ]


def _take_turn(run: Any, input: dict[str, Any]) -> float:
    """Milliseconds from the request until the run has finished."""
    started = time.perf_counter()
    run.do("continue", {"input": input})
    while (status := run.product.sql("select status from runs_run where id = %s", run.id)[0][0]) != "finished":
        assert status in ("queued", "running"), run.read()["error"]
        time.sleep(0.01)
    return since(started)


def _memory(product: Product) -> dict[str, float]:
    web = psutil.Process(product.process.pid)
    worker = next(it for it in web.children() if "worker" in it.cmdline())
    return {"the web process": web.memory_info().rss / 1e6, "the worker": worker.memory_info().rss / 1e6}
