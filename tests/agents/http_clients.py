"""The same requests through each HTTP client. Each function gives what its caller could see."""

import asyncio
import importlib
import io
import urllib.error
import urllib.request

PATHS = ("/odd-json", "/zipped", "/image", "/moved", "/missing", "/empty", "/until-closed")


def seen(status, reason, headers, body):
    return [
        status,
        reason,
        {name: value for name, value in headers.items() if name.lower() != "content-length"},
        body.hex(),
    ]


def pieces():
    yield from (b"one ", b"two")


def with_requests(url):
    import requests

    with requests.Session() as session:
        answers = [session.get(url + path) for path in PATHS]
        answers += [session.head(f"{url}/image"), session.put(f"{url}/echo", data=pieces())]
        answers += [session.post(f"{url}/echo", files={"file": ("a.txt", io.BytesIO(b"abc"))}, data={"k": "v"})]
        answers += [session.post(f"{url}/echo", data=io.BytesIO(b"file")), session.post(f"{url}/echo", json={"a": 1})]
        found = [seen(it.status_code, it.reason, it.headers, it.content) for it in answers]
        found.append([it.hex() for it in session.get(f"{url}/stream", stream=True).iter_content(None)])
        try:
            session.post(f"{url}/hang-up")
        except requests.RequestException as error:
            found.append(type(error).__name__)
    return found


def with_urllib3(url):
    import urllib3

    with urllib3.PoolManager() as pool:
        answers = [*(pool.request("GET", url + path) for path in PATHS), pool.request("POST", f"{url}/echo", json=[1])]
        stream = pool.request("GET", f"{url}/stream", preload_content=False)
        return [
            *(seen(it.status, it.reason, it.headers, it.data) for it in answers),
            [it.hex() for it in stream.stream()],
        ]


def with_urllib(url):
    found = []
    for path, data in [*((it, None) for it in PATHS if it != "/zipped"), ("/echo", b"a=1"), ("/stream", None)]:
        try:
            with urllib.request.urlopen(url + path, data) as answer:
                found.append(seen(answer.status, answer.reason, answer.headers, answer.read()))
        except urllib.error.HTTPError as error:
            found.append([error.code, error.read().hex()])
    return [*found, urllib.request.urlopen(f"{url}/unread", b"a=2").status]


def with_httpx(url, name="httpx"):
    httpx = importlib.import_module(name)
    with httpx.Client(base_url=url, follow_redirects=True, verify=False) as client:
        answers = [*map(client.get, PATHS), client.put("/echo", content=pieces())]
        answers += [client.post("/echo", files={"file": ("a.txt", io.BytesIO(b"abc"))}), client.head("/image")]
        found = [seen(it.status_code, it.reason_phrase, it.headers, it.content) for it in answers]
        with client.stream("GET", "/stream") as stream:
            found.append([it.hex() for it in stream.iter_raw()])
        try:
            client.post("/hang-up")
        except httpx.HTTPError as error:
            found.append([type(error).__name__, str(error), error.request.method])
    return found


def with_httpx2(url):
    return with_httpx(url, "httpx2")


def with_async_httpx(url):
    import httpx

    async def body():
        yield b"piece"

    async def send():
        async with httpx.AsyncClient(base_url=url, follow_redirects=True, verify=False) as client:
            answers = await asyncio.gather(*map(client.get, PATHS), client.put("/echo", content=body()))
            async with client.stream("GET", "/stream") as stream:
                chunks = [it.hex() async for it in stream.aiter_raw()]
            return [*(seen(it.status_code, it.reason_phrase, it.headers, it.content) for it in answers), chunks]

    return asyncio.run(send())


def with_aiohttp(url):
    import aiohttp

    async def one(session, method, path, **options):
        async with session.request(method, url + path, **options) as answer:
            return seen(answer.status, answer.reason, answer.headers, await answer.read())

    async def send():
        form = aiohttp.FormData({"k": "v"})
        form.add_field("file", io.BytesIO(b"abc"), filename="a.txt")
        async with aiohttp.ClientSession() as session:
            found = [await one(session, "GET", path) for path in PATHS]
            found += await asyncio.gather(one(session, "POST", "/echo", json={"a": 1}), one(session, "HEAD", "/image"))
            found.append(await one(session, "POST", "/echo", data=form))
            async with session.get(f"{url}/stream") as stream:
                found.append([line.hex() async for line in stream.content])
            try:
                await session.post(f"{url}/hang-up")
            except aiohttp.ClientError as error:
                found.append(type(error).__name__)
        return found

    return asyncio.run(send())


CLIENTS = {name.removeprefix("with_"): it for name, it in list(globals().items()) if name.startswith("with_")}
