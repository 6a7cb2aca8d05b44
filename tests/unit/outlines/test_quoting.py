"""Quoted text stays quoted, as a Markdown parser reads it."""

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from debugger.outlines.folding import Fold, repeats
from debugger.quoting import block, code, fitting

TEXTS = st.lists(
    st.sampled_from(["`", "```", "`" * 30, "\n", "\r", " ", "a", "# b", "![](x)", "\x1b[2J", "\u202e", "\ud800"])
).map("".join)


@given(TEXTS, st.integers(1, 80))
def test_a_line_is_one_code_span_with_no_control_character(text, longest):
    quoted = code(text, longest)
    (inline,) = MarkdownIt().parseInline(quoted.removesuffix("…"))
    assert quoted.isprintable() and (quoted == "(blank)" or [it.type for it in inline.children] == ["code_inline"])
    assert len(quoted) <= longest + 45


@given(TEXTS, st.integers(10, 200))
def test_a_block_is_one_fence_and_shows_all_that_is_said_to_fit(text, room):
    count = fitting(text, room)
    quoted = block(text[:count], room)
    assert [it.type for it in MarkdownIt().parse(quoted)] == ["fence"] and quoted.replace("\n", "").isprintable()
    assert count or not text


def test_a_fold_keeps_the_first_and_the_last_round():
    assert repeats("xababababy") == [Fold(3, 7, 2)]
    assert repeats("ababab") == []
    assert repeats("aaaaaa" + "bcbcbcbcbc") == [Fold(1, 5, 4), Fold(8, 14, 3)]
