"""A visitor with the cookies of a browser, and people who sign in as one."""

import html
import re

import httpx
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.product import CLIENT, PATIENCE

PASSWORD = "a long way round"


class Visitor(httpx.Client):
    def __init__(self, product):
        super().__init__(base_url=product.address, **CLIENT)
        self.address, self.token = product.address, "none"

    def submit(self, path, headers=None, **form):
        csrf = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.get("/sign-in/").text)[1]
        response = self.post(path, data={**form, "csrfmiddlewaretoken": csrf}, headers=headers)
        return self.get(response.headers["location"]) if response.status_code == 303 else response

    def sign_in(self, name, password=PASSWORD, **form):
        return self.submit("/sign-in/", name=name, password=password, **form)

    def make_token(self, name="script"):
        self.token = re.search(r'id="new-token">(.*?)<', self.submit("/account/", do="token", name=name).text)[1]
        return self.token

    @property
    def bearer(self):
        return {"Authorization": f"Bearer {self.token}"}

    def api(self, method, path, body=None):
        return self.request(method, f"/api/v1{path}", json=body, headers=self.bearer)

    def socket(self, path, by_token=False, at=None):
        cookie = {"Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items())}
        address = (at or self.address).replace("http", "ws") + path
        return connect(address, additional_headers=self.bearer if by_token else cookie, max_size=None, proxy=None)


def owner_of(product):
    owner = Visitor(product)
    owner.token = product.token
    assert owner.get("/", params={"token": product.token}).status_code == 302
    return owner


def join(owner, product, name, role):
    """Adds a person, who signs in and makes a token."""
    assert owner.submit("/people/", do="add", name=name, role=role, password=PASSWORD).status_code == 200
    person = Visitor(product)
    assert person.sign_in(name).status_code == 302
    person.make_token()
    return person


def remove_everyone(owner):
    for name in re.findall(r'data-person="(.*?)"', owner.get("/people/").text):
        assert owner.submit("/people/", do="remove", name=name).status_code == 200


def problem(response):
    return response.status_code, html.unescape(re.search(r'role="alert">(.*?)<', response.text)[1])


def closing_code(socket):
    try:
        while True:
            socket.recv(PATIENCE)
    except ConnectionClosed as closed:
        return closed.rcvd.code
