"""Attached files, as the providers' clients send them."""

import io

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from PIL import Image

from debugger.showing.conversation import attachments
from debugger.showing.conversation.attachments import Attachment
from forkpoint.errors import ForkpointError


def picture(kind):
    Image.new("RGB", (2, 2)).save(data := io.BytesIO(), kind)
    return Attachment("picture.txt", data.getvalue())


PNG, PDF, CSV = picture("png"), Attachment("a.pdf", b"%PDF-1.4"), Attachment("a.csv", "é,1".encode("utf-8-sig"))


def sent_by(model):
    asked = [{"role": "user", "content": attachments.as_content("See", [PNG, PDF, CSV])}]
    return model._get_request_payload(asked)["messages"][0]["content"]


def test_openai_gets_its_own_forms():
    assert sent_by(ChatOpenAI(model="gpt-4o", api_key="none")) == [
        {"type": "text", "text": "See"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG.encoded}"}},
        {"type": "file", "file": {"file_data": f"data:application/pdf;base64,{PDF.encoded}", "filename": "a.pdf"}},
        {"type": "text", "text": "a.csv:\né,1"},
    ]


def test_anthropic_gets_its_own_forms():
    _, image, document, _ = sent_by(ChatAnthropic(model="claude-sonnet-4-5", api_key="none"))
    assert image == {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG.encoded}}
    assert document["type"] == "document"
    assert document["source"] == {"type": "base64", "media_type": "application/pdf", "data": PDF.encoded}


@pytest.mark.parametrize("kind", ["png", "jpeg", "gif", "webp"])
def test_an_image_is_known_by_its_bytes(kind):
    assert attachments.media_type(picture(kind).data) == f"image/{kind}"


def test_a_text_file_joins_a_task():
    notes = Attachment("notes.txt", "ü".encode("utf-16"))
    assert attachments.as_task("Add.", [CSV, notes]) == {"task": "Add.\n\na.csv:\né,1\n\nnotes.txt:\nü"}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ([Attachment("a.zip", b"PK\3\4\0\0")], "a.zip is not a PNG"),
        ([Attachment("a.txt", "é".encode("latin-1"))], "or text in UTF-8"),
        ([Attachment("a.txt", b"")], "a.txt is empty"),
        ([CSV] * 11, "at most 10 files"),
        ([Attachment("a.txt", b"a" * (5 << 20))] * 2 + [CSV], "10 MB in all"),
    ],
)
def test_a_refusal_names_its_cause(files, words):
    with pytest.raises(ForkpointError, match=words):
        attachments.check(files)
        attachments.as_content("", files)
