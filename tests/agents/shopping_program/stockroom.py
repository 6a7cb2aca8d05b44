"""The variables of a shop, which its agents and its other code share."""

import collections
import itertools
import random
import sqlite3
from dataclasses import dataclass


@dataclass
class Item:
    name: str
    sold: int = 0


class Ledger:
    opened = 0

    def __init__(self, currency):
        self.currency, self.rows, self.total = currency, [], 0

    def book(self, amount):
        self.rows.append(amount)
        self.total += amount
        Ledger.opened += 1


def signs():
    return {"door": "Welcome"}


CART, VISITS, TAGS = [], collections.Counter(), set()
STOCK = {"tea": 50, "jam": 10}
SHELF = [Item("tea"), Item("jam")]
SIGNS = signs()
NUMBERS, DICE = itertools.count(1), random.Random(7)
ledger = Ledger("EUR")
sold = 0
mode = "closed"
favourite = None
_connection = None
_is_ready = False


def connection():
    global _connection, _is_ready
    if _connection is None:
        _connection = sqlite3.connect(":memory:", check_same_thread=False)
    if not _is_ready:
        _connection.execute("create table prices as select 3 as price")
        _is_ready = True
    return _connection


def sell(name):
    global sold, favourite
    sold += 1
    CART.append({"name": name, "number": next(NUMBERS), "dice": DICE.randint(1, 1000)})
    STOCK["tea"] -= 1
    VISITS[name] += 1
    TAGS.add(name)
    ledger.book(3)
    favourite = favourite or SHELF[1]
    favourite.sold += 1
    return f"Sold {name} as number {sold}."


def report():
    books = [ledger.currency, ledger.rows, ledger.total, Ledger.opened]
    return str([mode, sold, CART, STOCK, dict(VISITS), sorted(TAGS), SHELF, SIGNS, books])
