"""Which database statements count as writes."""

import pytest

from forkpoint.integrations.outside import statements


@pytest.mark.parametrize(
    "text",
    [
        "SELECT updated_at FROM orders WHERE note = 'delete; me' FOR UPDATE",
        "-- update\n(select 1);",
        "with recent as (select 1) select * from recent",
        "begin",
        "select pg_catalog.version()",
        "SELECT DATABASE()",
        "select * from generate_series(1, 3)",
        "select initcap(name) from customers",
    ],
)
def test_a_read(text):
    assert not statements.sql_may_write(text)


@pytest.mark.parametrize(
    "text",
    [
        "update orders set paid = true",
        "with gone as (delete from orders returning *) select * from gone",
        "select 1; drop table orders",
        "select * into copied from orders",
        "call refund(1)",
        "select refund(%s, 40)",
        "begin; SELECT * FROM billing.refund($1)",
        "select pg_notify('orders', 'paid')",
    ],
)
def test_a_write(text):
    assert statements.sql_may_write(text)


def test_redis_commands():
    writes = [it for it in ("GET", "zrangebyscore", "SET", "ZRANGESTORE", "GETDEL") if statements.redis_may_write(it)]
    assert writes == ["SET", "ZRANGESTORE", "GETDEL"]


@pytest.mark.parametrize(
    ("text", "only_sets_up"),
    [
        ("CREATE TABLE IF NOT EXISTS notes (text text)", True),
        ("select pg_advisory_xact_lock(1); create extension if not exists vector;", True),
        ("create unique index concurrently if not exists one on notes (text)", True),
        ("create table notes (text text)", False),
        ("create table if not exists notes (text text); delete from notes", False),
        ("insert into notes values ('create table if not exists')", False),
    ],
)
def test_creating_what_is_missing_can_be_repeated(text, only_sets_up):
    assert statements.sql_only_sets_up(text) == only_sets_up
