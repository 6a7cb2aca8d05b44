import pytest


@pytest.fixture
def product():
    pytest.fail("A unit test uses no server. Move this one to tests/contract or tests/end_to_end.")


@pytest.fixture
def chromium():
    pytest.fail("A unit test uses no browser. Move this one to tests/end_to_end.")
