"""The shortcuts for long texts give what the plain way gives."""

import base64
import json
import random

import pytest

from forkpoint.masking import Secrets, patterns
from forkpoint.values import blobs, json_cells
from forkpoint.values.cells import LONG, parsed
from forkpoint.values.codec import ValueCodec
from forkpoint.values.long_texts import json_digest, with_verbatim

IMAGE = base64.b64encode(random.Random(0).randbytes(LONG * 3 // 2)).decode()
ENDS = ["", '"', "\\", "\n", "\x7f", "é", "\ud800"]
RANDOM = "Q7ZR2LMX9VKD4TBN"


@pytest.mark.parametrize("end", ENDS, ids=ascii)
def test_a_long_text_is_parsed_and_digested_as_json_spells_it(end):
    assert parsed(json.dumps(IMAGE + end).encode()) == IMAGE + end
    prompt = [{"url": IMAGE + end, "detail": IMAGE[::-1]}, "Thanks"]
    assert json_digest(with_verbatim(prompt)) == blobs.digest(json.dumps(prompt, sort_keys=True).encode())


@pytest.mark.parametrize("key", ["sk-" + RANDOM * 2, "AK" + f"IA{RANDOM}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"])
def test_a_key_is_found_wherever_it_stands_in_base64(key):
    for at in (0, 5000, *range(LONG // 2 - 8, LONG // 2 + 32), len(IMAGE)):
        text = f"{IMAGE[:at]}/{key}!{IMAGE[at:]}"
        assert [text[it.start : it.end] for it in patterns.found_in(text)] == [key], at


def test_a_long_text_is_searched_again_for_a_secret_that_was_learnt_later():
    secrets = Secrets()
    assert secrets.find(IMAGE) is None
    secrets.learn("SERVICE_API_KEY", IMAGE[1000:1030])
    assert secrets.mask(IMAGE) == f"{IMAGE[:1000]}[secret SERVICE_API_KEY]{IMAGE[1030:]}"


def test_a_text_of_the_inputs_is_pinned_and_not_read_again():
    stored, read, pinned = {}, [], []
    cell = json_cells.encode({"image": IMAGE, "words": "word " * 100}, blobs.putting_in(stored))

    def load(digests, new):
        read.extend(digests), pinned.extend(new)
        return {key: stored[key] for key in digests}

    codec, digest = ValueCodec(load), blobs.digest(json.dumps(IMAGE).encode())
    codec.blobs.texts[digest] = IMAGE
    assert codec.decode(cell) == {"image": IMAGE, "words": "word " * 100}
    assert set(read) == stored.keys() - {digest} and set(pinned) == stored.keys()
