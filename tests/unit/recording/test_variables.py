"""Code changes one copy of a module. Its stored changes must make a fresh copy go on exactly as that one does."""

import random
import sys
import types

import pytest

from forkpoint.guest.variables.origins import Origin
from forkpoint.guest.variables.present_values import ABSENT, PresentValues
from forkpoint.recording.variables import program_spaces
from forkpoint.recording.variables.history import ChangeEncoder, VariableHistory
from forkpoint.recording.variables.images import Image
from forkpoint.recording.variables.watch import VariableWatch
from forkpoint.store import variable_changes
from forkpoint.values.codec import ValueCodec

SOURCE = """
import collections, dataclasses, functools, io, itertools, logging, random, threading, types
import numpy, pandas, pydantic
from langchain_core.documents import Document

class Order(pydantic.BaseModel):
    id: int
    notes: list = []
    _seen: int = 0

class Slotted:
    __slots__ = ("a", "b")

class Database:
    made = []
    def __init__(self):
        self.rows, self.lock = {}, threading.Lock()

class Noisy(dict):
    def __setitem__(self, key, value):
        global n
        n += 1
        super().__setitem__(key, value)

def count():
    global n
    n += 1
    tally["calls"] = tally.get("calls", 0) + 1

def choose(order):
    global chosen
    chosen = order

def shape(value, seen):
    if not isinstance(value, (list, dict)):
        return value
    if id(value) in seen:
        return f"#{seen.index(id(value))}"
    seen.append(id(value))
    return [(key, shape(it, seen)) for key, it in (value.items() if type(value) is dict else enumerate(value))]

def append(item, to):
    to.append(item)
    return to

n, chosen, gone, log = 0, 0, 1, logging.getLogger("x")
d, l, s, tally = {"a": [1], "b": {"c": 2}}, [1, [2], {"x": 3}, 4], {1, 2}, collections.Counter()
same, part, pair = l, d["b"], ([], "fixed")
orders, slotted, db, noisy = {1: Order(id=1)}, [Slotted()], Database(), Noisy()
ordered, groups, queue = collections.OrderedDict(a=1, b=2), collections.defaultdict(list), collections.deque([1], 3)
ids, lines, dice, text = itertools.count(5, 2), iter("a b c d".split()), random.Random(1), io.StringIO()
array, frame, rng = numpy.zeros(3), pandas.DataFrame({"a": [1, 2]}), numpy.random.default_rng(1)
clients, active, notes = {"eu": threading.Lock(), "uses": 0}, None, {}
big, space, add = [{"id": at} for at in range(3000)], types.SimpleNamespace(), functools.partial(append, to=[])
"""
CASES = {
    "n = 1.0; n = True; del gone; new = float('inf')": "n, 'gone' in globals(), new",
    "d['a'].append(2); d['z'] = d.pop('b'); d[1, 2] = None; d['a'] = d.pop('a')": "d, d['z'] is part",
    "part['c'] += 1; same.append(5); l[1].append(6)": "d, l, part is d['b'], same is l",
    "l.pop(0); l[1]['x'] = 9; l.insert(1, 'new'); l.reverse(); l[0] = 7; l.extend(range(40)); l.clear()": "same",
    "l[1].append(l.pop()); l[2]['y'] = l[1]; l[1].append(0)": "l, l[2]['y'] is l[1]",
    "s.add((3, 4)); s.discard(1); pair[0].append(b'x')": "sorted(s, key=str), pair",
    "o = orders[2] = Order(id=2); o.notes.append(1); orders[1]._seen += 1": "orders, o is orders[2], orders[1]._seen",
    "o = [[]]; (l.append(o), d.update(o=o)); o[0].append(1); o.append(o)": "l[-1] is d['o'] is o is o[1], o[0]",
    "slotted[0].a = 1; slotted[0].b = [2]; del slotted[0].a": "hasattr(slotted[0], 'a'), slotted[0].b",
    "db.rows[1] = 'x'; Database.made.append(db); space.x = 1": "db.rows, db.made[0] is db, space, db.lock.locked()",
    "noisy['a'] = 1; noisy['a'] = 2": "noisy, n",
    "ordered.move_to_end('a'); groups['x'].append(1); queue.extend([2, 3]); queue.append(4)": "ordered, groups, queue",
    "next(ids); next(lines); dice.random(); text.write('a')": "[ids, *lines, dice.random(), text.getvalue()]",
    "array[1] = 2; frame.loc[0, 'a'] = 7; frame['b'] = 'x'; rng.random()": "array, frame.to_dict(), rng.random()",
    "clients['uses'] += 1; active = clients['eu']": "clients['uses'], active is clients['eu']",
    "notes['a'] = Document('text'); notes['a'].metadata['read'] = True": "notes",
    "row = big[7]; row['seen'] = []; big[7]['seen'].append(1); row['seen'].append(2)": "big[7], row is big[7]",
    "add(1); add(2); active = count": "add(3), active is count",
    "old = l; l = []; old.append(1); l = l + [2]; l = l + [3]": "l, old, old is same",
}


class Process:
    def __init__(self, codec, source=SOURCE):
        self.module = sys.modules["copied"] = types.ModuleType("copied")
        self.module.__file__ = "/project/copied.py"
        self.codec, self.watch = codec, VariableWatch()
        self.history, self.encoder = VariableHistory(codec, self.watch), ChangeEncoder(codec)
        exec(compile(source, self.module.__file__, "exec"), vars(self.module))
        self.watch.add([self.module])
        self.origins = {variable: Origin(id(it), Image.of(it)) for variable, it in self.values().items()}

    def values(self):
        own = {("copied", name): it for name, it in vars(self.module).items() if not program_spaces.is_code(it)}
        own = {key: it for key, it in own.items() if not key[1].startswith("__") and type(it) is not types.ModuleType}
        made, added = self.module.Database.made, self.module.add.keywords["to"]
        return own | {("copied.Database", "made"): made, ("copied.append.partial", "to"): added}

    def present_values(self, doubted=()):
        """As a recorded program stores them. `doubted` name those that it may have changed before they were seen."""
        values = self.values() | {("copied", "active"): self.module.active}
        late = {key: Origin(id(it), Image.of(it), changed=[()]) for key, it in values.items() if key[1] in doubted}
        origins = {key: Origin(0) for key in values} | self.origins | late
        found = PresentValues({}).of(
            [(key, it, values.get(key, ABSENT)) for key, it in origins.items()], lambda edit: 0
        )
        return list(self.encoder.encoded(found))

    def run(self, *steps):
        for step in steps:
            names = set(compile(step, "", "exec").co_names)
            self.watch.prepare(names)
            exec(step, vars(self.module))
            for change in self.encoder.encoded(found) if (found := self.watch.look(names.copy)) else ():
                self.history.add(change)
        return variable_changes.read(self.codec, self.history.cell())

    def make(self, changes, is_sum=lambda variable, key: False):
        return self.history.make(self.history.decoded(changes), is_sum)

    def show(self, expression):
        return repr(eval(expression, vars(self.module)))


@pytest.fixture
def codec():
    yield ValueCodec(lambda digests, new: {})
    del sys.modules["copied"]


@pytest.mark.parametrize("is_one_step", [False, True])
@pytest.mark.parametrize(("code", "shown"), CASES.items())
def test_a_fresh_copy_becomes_the_same(codec, code, shown, is_one_step):
    first = Process(codec)
    changes = first.run(*[code] if is_one_step else code.split("; "))
    second = Process(codec)
    assert (second.make(changes), variable_changes.lost(codec, changes)) == ([], [])
    assert second.show(shown) == first.show(shown)


@pytest.mark.parametrize(("code", "shown"), [it for it in CASES.items() if "clients['eu']" not in it[0]])
def test_a_programs_present_values_make_it_the_same_though_they_are_made_twice(codec, code, shown):
    (first := Process(codec)).run(code)
    changes, second = first.present_values(), Process(codec)
    assert (second.make(changes), second.make(changes), variable_changes.lost(codec, changes)) == ([], [], [])
    assert second.show(shown) == first.show(shown)


@pytest.mark.parametrize("seed", [*range(10), 106, 163])
def test_so_it_does_after_random_changes(codec, seed):
    def containers(paths):
        for path in paths:
            value = eval(path, vars(first.module))
            keys = value if isinstance(value, dict) else range(len(value))
            paths += [f"{path}[{it!r}]" for it in keys if isinstance(value[it], (list, dict)) and path.count("[") < 3]
        return paths

    dice, first = random.Random(seed), Process(codec)
    for _ in range(15):
        for _ in range(dice.randint(1, 3)):
            path, other = dice.choices(containers(["d", "l", "part"]), k=2)
            new, key = dice.choice(["1", "'x'", "[]", "{'k': [0]}", other, f"[{other}]"]), dice.choice("abc")
            of_dict = [f"{path}[{key!r}] = {new}"] * 2 + [f"{path}.pop({key!r}, 0)"]
            of_list = [f"{path}.append({new})", f"{path}.insert(0, {new})", f"{path}.reverse()", f"del {path}[:1]"]
            exec(dice.choice(of_dict if first.show(f"type({path}) is dict") == "True" else of_list), vars(first.module))
        changes = first.run("pass")
    for stored in (changes, first.present_values(), first.present_values(["d", "l", "same", "part"])):
        assert (second := Process(codec)).make(stored) == []
        assert second.show("shape([d, l, part], [])") == first.show("shape([d, l, part], [])")


def test_a_count_grows_from_where_it_is_and_any_other_number_is_set(codec):
    changes = Process(codec).run("count(); choose(1042); l.append(part)")
    second = Process(codec)
    second.run("count(); count(); choose(7); l.append('own')")
    second.make(changes, second.watch.reach.is_sum)
    assert second.show("n, tally['calls'], chosen, l[4:]") == "(3, 3, 1042, ['own', {'c': 2}])"


def test_only_what_changed_is_stored_and_a_replaced_value_is_dropped(codec):
    process = Process(codec)
    assert process.run("len(big), frame.sum(), log.info('x')") == []
    changes = process.run("big[5]['id'] = -1", *["n += 1"] * 50)
    assert [(it.name, len(it.edits) < 100) for it in changes] == [("big", True), ("n", True)]


def test_a_client_is_never_stored_nor_is_the_flag_that_says_it_is_there(codec):
    changes = Process(codec).run("clients['us'] = threading.Lock(); clients['uses'] += 1; ready = True")
    assert variable_changes.lost(codec, changes) == [["copied.clients['us']", "lock"], ["copied.ready", "bool"]]
    (second := Process(codec)).make(changes)
    assert second.show("list(clients), clients['uses'], 'ready' in globals()") == "(['eu', 'uses'], 1, False)"


def test_a_change_that_no_longer_fits_is_named_and_the_others_are_made(codec):
    changes = Process(codec).run("orders[1].notes.append('x'); n = 4")
    second = Process(codec, f"{SOURCE}\norders = {{}}")
    (warning,) = second.make(changes)
    assert "copied.orders" in warning and second.show("n") == "4"
