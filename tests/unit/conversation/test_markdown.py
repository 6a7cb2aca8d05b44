"""What a model's Markdown may and may not become."""

import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from debugger.showing.conversation import markdown
from tests.support.pages import HOSTILE


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markdown.rendered(text))
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def check_is_inert(self):
        for tag, attributes in self.tags:
            assert tag not in ("script", "iframe", "object", "style", "svg", "form", "hx-partial")
            assert attributes.keys() <= {"class", "href", "target", "rel", "src", "alt", "value", "start"}
            assert re.match("https?://|mailto:", attributes.get("href", "mailto:"), re.IGNORECASE)
            assert re.match("data:image/(png|jpeg|gif|webp);", attributes.get("src", "data:image/png;"))


def test_tables_and_code_are_rendered():
    page = Parsed("**Plans**\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n\n```python\ndef f(): pass\n```")
    assert {("strong", None), ("td", "to-right"), ("span", "k")} <= {(tag, it.get("class")) for tag, it in page.tags}


@pytest.mark.parametrize(
    "text",
    [
        HOSTILE,
        f"```{HOSTILE}\n{HOSTILE}\n```",
        f"```html\n{HOSTILE}\n```",
        "[a](javascript:alert(1)) [b](JaVaScRiPt:alert(1)) <javascript:alert(1)> [c](java&#115;cript:alert(1))",
        "[a](/runs/) [b](//example.com) [c](data:text/html,x) [d](data:image/png;base64,AAAA)",
        "![a](https://example.com/a.png) ![b](//example.com/b.png) ![c](data:image/svg+xml;base64,AAAA)",
        '[a](https://example.com/"onmouseover="x) ![" onerror="x](data:image/png;base64,AAAA)',
    ],
)
def test_nothing_runs_or_loads(text):
    Parsed(text).check_is_inert()


def test_a_remote_image_is_a_link_and_an_inline_one_is_shown():
    tags = Parsed("![a](https://example.com/a.png) ![b](data:image/png;base64,AAAA)").tags
    assert [(tag, it.get("href") or it["src"]) for tag, it in tags if tag in ("a", "img")] == [
        ("a", "https://example.com/a.png"),
        ("img", "data:image/png;base64,AAAA"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "<!-- secret -->",
        "<secret>",
        "[x]: https://example.com 'secret'",
        "[x](https://example.com/secret)",
        '[x](https://example.com "secret")',
        "![secret](https://example.com/a.png)",
        "![secret](data:image/png;base64,AAAA)",
        "```python secret\n1\n```",
        "| a |\n|---|\n| 1 | secret |",
        "> " * 40 + "secret",
    ],
)
def test_no_text_is_hidden(text):
    assert "secret" in Parsed(text).text


def test_a_list_keeps_its_numbers():
    assert [it["value"] for tag, it in Parsed("3. a\n7. b").tags if tag == "li"] == ["3", "7"]


PIECES = [
    *"[]()!<>|`*_#\"'\\\n -:&;",
    "```",
    "|---|\n",
    "https://a.b/",
    "javascript:",
    "data:image/png;base64,",
    " word ",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_markup_is_inert_and_keeps_its_words(text):
    page = Parsed(text)
    page.check_is_inert()
    assert page.text.count("word") == text.count("word")
