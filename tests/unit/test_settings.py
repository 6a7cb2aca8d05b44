"""Every number and every switch takes the same spellings."""

import pytest

from forkpoint import settings
from forkpoint.errors import InvalidError

NAME = "FORKPOINT_KEEP_PAUSED"


@pytest.mark.parametrize("text", ["10m", "-1", "nan", "inf"])
def test_a_wrong_number_is_refused_with_the_settings_name(monkeypatch, text):
    monkeypatch.setenv(NAME, text)
    with pytest.raises(InvalidError, match=f"{NAME} must be a number"):
        settings.number(NAME, 600)


def test_an_empty_setting_has_its_default(monkeypatch):
    monkeypatch.setenv(NAME, "")
    assert settings.number(NAME, 600) == 600 and settings.is_on(NAME, default=True) and not settings.is_on(NAME)


@pytest.mark.parametrize(("text", "is_on"), [("0", False), ("Off", False), ("false", False), ("1", True), ("y", True)])
def test_a_switch_is_on_unless_it_says_no(monkeypatch, text, is_on):
    monkeypatch.setenv(NAME, text)
    assert settings.is_on(NAME, default=not is_on) == is_on
