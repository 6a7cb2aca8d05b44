"""A process that has only outlines masks a text just as one that knows the values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forkpoint.masking import Secrets, outlines, sealed_text
from forkpoint.masking.keys import Key
from forkpoint.masking.outlines import OutlinedSecrets

KEY = Key(b"the team's")
VARIABLES = {
    "SHOP_API_KEY": "k7f3a9c1e5b2d8046-shop",
    "SHOP_TOKEN": "k7f3a9c1e5b2d8046-shop-and-more",
    "MAIL_PASSWORD": "grüße 世界 \ud800 2026!",
    "DATABASE_URL": "postgresql://ann:hunter2@db/shop",
}
PIECES = [*VARIABLES.values(), "hunter2", "secret: ", 'token="', "k7f3a9c1e5b2d8046", " ", "é", "世"]


def worker():
    secrets = Secrets([KEY])
    for name, value in VARIABLES.items():
        secrets.learn_variable(name, value)
    return secrets


def web(key=KEY):
    return OutlinedSecrets([key], [it.sealed(KEY) for it in outlines.of(worker())])


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_it_masks_what_the_worker_would(text):
    assert web().mask(text) == worker().mask(text)


@pytest.mark.parametrize("text", [f"use {VARIABLES['SHOP_API_KEY']}.", "secret: hunter2"])
def test_what_it_seals_comes_back(text):
    stored = sealed_text.sealed(web(), text)
    assert "sealed:" in stored and sealed_text.unsealed(stored, Secrets([KEY])) == text


def test_it_learns_no_value_until_a_text_holds_it():
    secrets = web()
    assert secrets.mask("Nothing here: k7f3a9c1e5b2d8046-shoq") and secrets.values() == []
    assert not any(value in repr(outlines.of(worker())) for value in worker().values())


def test_outlines_of_another_key_are_left_out():
    assert web(Key(b"another")).mask(VARIABLES["SHOP_API_KEY"]) == VARIABLES["SHOP_API_KEY"]


def test_a_typed_secret_gets_no_outline():
    secrets = Secrets([KEY])
    sealed_text.learn(secrets, "config", {"api_key": "typed-config-0001"})
    assert secrets.values() and outlines.of(secrets) == []


def test_few_places_of_a_long_text_are_fingerprinted(monkeypatch):
    secrets, tried, proof = web(), [], Key.proof
    monkeypatch.setattr(Key, "proof", lambda key, value: tried.append(value) or proof(key, value))
    secrets.mask(text := " ".join(f"order {it}" for it in range(20_000)))
    assert len(tried) < len(text) / 1000
