"""The names of requests and commands, and what covers them."""

import pytest

from forkpoint.store import call_names


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/v1/orders/1042/refund", "POST shop/v1/orders/*/refund"),
        ("/v1beta/users/a@b.example/", "POST shop/v1beta/users/*"),
        ("", "POST shop"),
    ],
)
def test_a_request_has_a_star_for_each_id(path, name):
    assert call_names.of_request("POST", "shop", path) == name
    assert name in call_names.covering_request("POST", "shop", path)


def test_a_prefix_ends_at_a_slash():
    names = call_names.covering_request("POST", "shop", "/orders/7")
    assert names == ["POST shop/orders/7", "POST shop/orders/*", "POST shop/orders", "POST shop"]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["/usr/bin/git", "push"], "$ git"),
        ("git push", "$ git push"),
        (["python3.12", "-c", "print(1)"], "$ python3.12 -c 'print(1)'"),
        (["sudo", "git"], "$ sudo git"),
    ],
)
def test_a_program_that_runs_anything_is_named_with_its_whole_command(command, name):
    assert call_names.of_command(command) == name


def test_long_commands_keep_different_names():
    one, other = (call_names.of_command("x" * 500 + end) for end in "ab")
    assert one != other and len(one) == call_names.LONGEST


@pytest.mark.parametrize(
    ("typed", "plain", "can_be_allowed"),
    [
        ("post https://Shop.example/Orders/?page=2", "POST shop.example/Orders", True),
        ("shop.example", "shop.example", False),
        ("POST shop", "POST shop", True),
        ("$ git", "$ git", True),
        ("refund", "refund", False),
    ],
)
def test_a_name_as_people_type_it(typed, plain, can_be_allowed):
    assert (call_names.plain(typed), call_names.can_be_allowed(typed)) == (plain, can_be_allowed)
