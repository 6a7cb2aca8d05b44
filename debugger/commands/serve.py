"""The database, a worker and the web server, started together and stopped together."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import errno
import gc
import os
import signal
import socket
import sys
import threading
import warnings
import webbrowser
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil
import uvicorn

from debugger import health
from debugger.address import sign_in_link
from debugger.commands import background, child_worker, data, serve_notices, spools, startup, web_setup
from debugger.commands.serve_notices import Notice
from debugger.postgres.server import private_server
from forkpoint.errors import InvalidError
from runs import availability, connections

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_EVERYWHERE = ("0.0.0.0", "::")


def run(options: argparse.Namespace) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    needed, names = connections.WEB, []
    if options.workers:  # a wrong TARGET is refused before anything starts
        names = [target.name for target in startup.agents_named(options)]
        needed += connections.for_worker(len(names))
    web_setup.check_settings()
    folder, address = data.folder(options.data), os.environ.get("FORKPOINT_DATABASE_URL")
    with contextlib.ExitStack() as stack:
        notice = _put_up_notice(options, folder)
        stack.callback(serve_notices.write, notice, None)
        if not options.background:
            background.stop_for_data(folder)
        stack.enter_context(data.marked(folder) if address else data.locked(folder))
        listener = stack.enter_context(_listener(options))
        os.environ["FORKPOINT_ALLOWED_HOSTS"] = " ".join(
            [os.environ.get("FORKPOINT_ALLOWED_HOSTS", ""), *_names(options.host)]
        )
        print("Starting Forkpoint …", flush=True)
        place = "the database at FORKPOINT_DATABASE_URL" if address else folder
        startup.open_database(address or stack.enter_context(private_server(folder)), needed)
        stack.callback(availability.EXPECTED.set)
        host = "127.0.0.1" if options.host in _EVERYWHERE else _names(options.host)[0]
        base, token = web_setup.start(folder, bool(address), f"http://{host}:{listener.getsockname()[1]}")
        link, ending = sign_in_link(base, token), "`forkpoint stop` ends" if options.background else "Ctrl-C stops"
        serve_notices.write(notice, Notice(os.getpid(), bool(options.background), link))
        spools.leave_address(found := spools.to_load(folder), base, folder)
        _load_spools(found, names)

        def ready() -> None:
            print(f"Forkpoint is ready, with its data in {place}. {ending} it. Sign in at\n\n    {link}\n", flush=True)
            if not options.no_browser and _has_screen():
                webbrowser.open(link)

        try:
            asyncio.run(_serve(options, folder, listener, ready))
        finally:
            for number in _STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not leave the database behind


def _put_up_notice(options: argparse.Namespace, folder: Path) -> int:
    """Its descriptor stays open until this process ends. `record` has made that of a `serve` in the background."""
    if options.background:
        return int(options.background.partition(",")[2])
    with data.writing(folder), serve_notices.turn(folder):
        notice = serve_notices.create(folder)
        serve_notices.write(notice, Notice(os.getpid(), False))
    return notice


def _load_spools(found: list[Path], names: list[str]) -> None:
    """Once the worker has offered its targets, so that a recorded run of one of them is filed under its name."""
    from django.db import Error, connection

    from runs.models import Agent  # these need Django to be set up
    from runs.spool import tailing

    def load() -> None:
        with contextlib.suppress(Error), contextlib.closing(connection):
            offered = Agent.objects.filter(name__in=names).exclude(offered_by=[])
            while offered.count() < len(names) and not health.READY.wait(0.1):
                pass
        tailing.start(found)

    threading.Thread(target=load, daemon=True).start()


def _interrupt(number: int, frame: object) -> None:
    raise KeyboardInterrupt


class _Web(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


async def _serve(options: argparse.Namespace, folder: Path, listener: socket.socket, ready: Callable[[], None]) -> None:
    # WhiteNoise serves files with a plain iterator, which Django remarks on under ASGI.
    warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")
    # No access log: the sign-in link has the token in it.
    config = uvicorn.Config(
        "debugger.asgi:application",
        lifespan="off",
        access_log=False,
        log_config=None,
        proxy_headers=False,
        ws_max_size=1 << 16,
        timeout_graceful_shutdown=1,
    )
    web = _Web(config)
    for number in _STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, setattr, web, "should_exit", True)
    serving, working = (
        asyncio.create_task(web.serve([listener])),
        asyncio.create_task(_keep_worker(options, web, ready)),
    )
    idling = [asyncio.create_task(background.until_idle(web, folder))] if options.background else []
    await asyncio.wait([serving, working, *idling], return_when=asyncio.FIRST_COMPLETED)
    web.should_exit = True
    working.cancel()
    await serving
    with contextlib.suppress(asyncio.CancelledError):
        await working


async def _keep_worker(options: argparse.Namespace, web: _Web, ready: Callable[[], None]) -> None:
    async def announce() -> None:
        while not web.started:
            await asyncio.sleep(0.01)
        if not health.READY.is_set():
            gc.freeze()  # what start-up made is there to stay, and scanning it would hold up requests
            health.READY.set()
            ready()

    if not options.workers:
        await announce()
        await asyncio.Event().wait()
    await child_worker.keep_worker(options, announce)


def _listener(options: argparse.Namespace) -> socket.socket:
    if options.background:
        return socket.socket(fileno=int(options.background.partition(",")[0]))
    return _bind(options.host, options.port)


def _bind(host: str, port: int) -> socket.socket:
    try:
        family = (
            socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0] if host != "localhost" else socket.AF_INET
        )
        listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            if background.stop_for_port(port):
                return _bind(host, port)
            raise InvalidError(
                f"Port {port} is in use. Stop what is using it, or choose another with --port."
            ) from error
        raise InvalidError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
    return listener


def _names(host: str) -> list[str]:
    """What a browser may call this server."""
    names = [host]
    if host in _EVERYWHERE:
        cards = psutil.net_if_addrs().values()
        names += [
            socket.gethostname(),
            *(it.address for card in cards for it in card if it.family in (socket.AF_INET, socket.AF_INET6)),
        ]
    return [f"[{name}]" if ":" in name else name for name in names]


def _has_screen() -> bool:
    """Without one, `webbrowser` may start a text browser in this terminal."""
    return sys.platform != "linux" or any(name in os.environ for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
