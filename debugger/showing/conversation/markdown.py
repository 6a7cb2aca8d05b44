"""Markdown from a model as HTML that runs nothing, loads nothing and leaves nothing out."""

from __future__ import annotations

import html
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

LONGEST_HIGHLIGHTED = 8000  # characters. A lexer can take quadratic time
_LANGUAGES = {
    *("python", "py", "javascript", "js", "typescript", "ts", "json", "yaml", "yml", "toml", "sql", "diff"),
    *("bash", "sh", "shell", "html", "xml", "css", "go", "rust", "java", "c", "cpp", "ruby"),
}
_LINK = re.compile(r"(https?://|mailto:)\S", re.IGNORECASE)
_RASTER = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+")
_ANCHOR = '<a href="{}" target="_blank" rel="noopener noreferrer">'
_TAG = re.compile(r'<li value="(\d+)">|<img src="([^"]*)"|<[^>]*>')


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return is_link(url) or bool(_RASTER.fullmatch(url))

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


def is_link(url: str) -> bool:
    return bool(_LINK.match(url))


@lru_cache(256)
def rendered(text: str) -> SafeString:
    """Markdown drops some text, such as a table's surplus cells. Such a message is shown as it was written."""
    made: str = _PARSER.render(text)
    shown = html.unescape(_TAG.sub(lambda tag: tag[1] or tag[2] or "", made))
    if any(character.isalnum() for character in Counter(text) - Counter(shown)):
        return format_html('<p class="as-written">{}</p>', text)
    return mark_safe(made)


def plain(text: str) -> str:
    """The words without their markup, on one line."""
    without_notes = re.sub(r"<small>.*?</small>", "", rendered(text))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", without_notes)).split())


def highlighted(code: str, language: str) -> SafeString:
    if language not in _LANGUAGES or len(code) > LONGEST_HIGHLIGHTED:
        return escape(code)
    return mark_safe(highlight(code, get_lexer_by_name(language, stripnl=False), HtmlFormatter(nowrap=True)))


def _fence(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    about = tokens[at].info.strip()
    caption = format_html("<small>{}</small>", about) if about else ""
    code = highlighted(tokens[at].content, about.partition(" ")[0].lower())
    return format_html('<div class="fence">{}<pre class="source">{}</pre></div>\n', caption, code)


def _link_open(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    env["link"] = link = tokens[at]
    return format_html(_ANCHOR, link.attrs["href"]) if is_link(str(link.attrs["href"])) else "<a>"


def _link_close(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    """The address shows too, since a link's words can say anything."""
    link = env["link"]
    return "</a>" if link.markup == "autolink" else f"</a>{_note(link.attrs['href'], link.attrs.get('title'))}"


def _image(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    address, title, words = str(tokens[at].attrs["src"]), tokens[at].attrs.get("title"), tokens[at].content
    if _RASTER.fullmatch(address):
        return format_html('<img src="{}" alt="An image in the message">{}', address, _note(words, title))
    opening = format_html(_ANCHOR, address) if is_link(address) else mark_safe("<a>")
    return format_html("{}Image{}</a>{}", opening, words and f": {words}", _note(address, title))


def _note(*words: object) -> str:
    return format_html(" <small>{}</small>", " ".join(str(it) for it in words if it)) if any(words) else ""


def _item(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    """It keeps the number that it was written with."""
    return format_html('<li value="{}">', tokens[at].info) if tokens[at].info else "<li>"


def _cell(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    """The pages allow no `style` attribute."""
    side = str(tokens[at].attrs.get("style", "left")).removeprefix("text-align:")
    return f'<{tokens[at].tag} class="to-{side}">'


_PARSER = _Parser("js-default", {"html": False, "breaks": True, "maxNesting": 20}).disable(["reference", "entity"])
_RULES = {
    "fence": _fence,
    "link_open": _link_open,
    "link_close": _link_close,
    "image": _image,
    "list_item_open": _item,
    "th_open": _cell,
    "td_open": _cell,
}
for _name, _rule in _RULES.items():
    _PARSER.add_render_rule(_name, _rule)
