import re

from tests.support.product import ROOT


def test_no_style_sheet_names_a_file_that_is_not_there():
    sheets = list((ROOT / "static").rglob("*.css"))
    named = [
        it.parent / name for it in sheets for name in re.findall(r"url\([\"']?(?!data:|#)([^\"')]+)", it.read_text())
    ]
    assert sheets and [file for file in named if not file.is_file()] == []
