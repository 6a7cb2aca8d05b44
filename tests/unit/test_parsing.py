import ast
import warnings

import pytest

from forkpoint import parsing

BAD_ESCAPE = r'pattern = "\d"'


@pytest.mark.filterwarnings("error")
def test_only_the_compilers_warnings_about_that_file_are_dropped():
    with parsing.quietly("/shop/app (old).py"):
        assert ast.parse(BAD_ESCAPE, "/shop/app (old).py").body[0].value.value == r"\d"
        with pytest.raises(UserWarning):
            warnings.warn("The program's own.", stacklevel=1)
    with pytest.raises(SyntaxError):
        ast.parse(BAD_ESCAPE, "/shop/app (old).py")


def test_a_filter_that_the_program_adds_meanwhile_stays():
    before = list(warnings.filters)
    with parsing.quietly("/shop/app.py"):
        warnings.simplefilter("once", BytesWarning)
    assert warnings.filters == [("once", None, BytesWarning, None, 0), *before]
