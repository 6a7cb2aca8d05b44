"""Ways to reach the world that no Python hook hears. The compiled code is the C library, curl, gRPC and uvloop."""

import asyncio
import contextlib
import ctypes
import socket
import struct

import uvloop
from langchain_core.language_models import SimpleChatModel
from langchain_core.tools import tool
from psycopg import connect as from_psycopg  # noqa: F401

C, HOLDING_GIL = ctypes.CDLL(None), ctypes.PyDLL(None)
KEPT = {}


def _address(port):
    return struct.pack("H", socket.AF_INET) + struct.pack("!H4s8x", port, socket.inet_aton("127.0.0.1"))


def connect(port, c=C, kind=socket.SOCK_STREAM):
    """Like many libraries, it hides a failure."""
    descriptor = c.socket(socket.AF_INET, kind, 0)
    return descriptor if c.connect(descriptor, _address(port), 16) == 0 else -1


def say(descriptor):
    """It waits for the server's answer, so that the server has counted it."""
    if C.send(descriptor, b"x", 1, socket.MSG_NOSIGNAL) == 1:
        C.read(descriptor, ctypes.create_string_buffer(1), 1)


def post(port, c=C, kind=socket.SOCK_STREAM):
    say(descriptor := connect(port, c, kind))
    C.close(descriptor)


def post_on_kept(port):
    say(KEPT.get(port) or KEPT.setdefault(port, connect(port)))


def datagram(port):
    descriptor = C.socket(socket.AF_INET, socket.SOCK_DGRAM, 0)
    if C.sendto(descriptor, b"x", 1, 0, _address(port), 16) == 1:
        C.read(descriptor, ctypes.create_string_buffer(1), 1)
    C.close(descriptor)


def own_thread(work, *args):
    """Returns the function that waits for its end."""
    thread, start = ctypes.c_ulong(), ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(lambda _: work(*args))
    KEPT[object()] = start
    C.pthread_create(ctypes.byref(thread), None, start, None)
    return lambda: C.pthread_join(thread, None)


def in_own_thread(work, *args):
    own_thread(work, *args)()


def curl(port):
    import pycurl

    request = pycurl.Curl()
    request.setopt(pycurl.URL, f"gopher://localhost:{port}")  # which sends only an empty line
    request.setopt(pycurl.IPRESOLVE, pycurl.IPRESOLVE_V4)
    request.setopt(pycurl.PROXY, "")
    request.setopt(pycurl.WRITEFUNCTION, lambda answer: 0)  # it hangs up at the first answer
    with contextlib.suppress(pycurl.error):
        request.perform()
    request.close()


def write(path):
    if (descriptor := C.open(path.encode(), 0o2101, 0o644)) >= 0:  # to append, and to create
        C.write(descriptor, b"x", 1)
        C.close(descriptor)


def call_grpc(port):
    import grpc

    channel = KEPT.get(port) or KEPT.setdefault(port, grpc.insecure_channel(f"127.0.0.1:{port}"))
    channel.unary_unary("/shop.Orders/Refund")(b"x")


def call_grpc_later(port):
    import grpc

    async def call():
        async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
            await channel.unary_unary("/shop.Orders/Refund")(b"x")

    asyncio.run(call())


def on_uvloop(work):
    return uvloop.run(work)


async def run_command(command):
    await (await asyncio.create_subprocess_shell(command)).wait()


async def stream(port):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with contextlib.closing(writer):
        writer.write(b"x")
        await reader.read(1)


async def get(url):
    import httpx

    async with httpx.AsyncClient() as client:
        await client.get(url)


class Model(SimpleChatModel):
    """Its client is compiled, and keeps its connection."""

    port: int
    grpc_port: int
    _llm_type = "compiled"

    def _call(self, *args, **kwargs):
        in_own_thread(post_on_kept, self.port)
        post(self.port, HOLDING_GIL)
        call_grpc(self.grpc_port)
        return "reply"


@tool
def refund(word: str, port: int, how: str) -> str:
    """Sends to the port."""
    {"kept": post_on_kept, "gil": lambda it: post(it, HOLDING_GIL), "thread": lambda it: in_own_thread(post, it)}[how](
        port
    )
    return "sent"
