"""A watched dict acts as a dict, and reports what is read."""

import copy
import json
import pickle

import pytest

from forkpoint.recording.watched_values import WatchedDict


class Notes(list):
    def __getattr__(self, name):
        return lambda *key: self.append((name, *key))


@pytest.mark.parametrize(
    "use",
    [dict, json.dumps, repr, copy.copy, copy.deepcopy, pickle.dumps, lambda it: {**it}, lambda it: {} | it],
)
def test_a_watched_dict_reports_a_use_of_all_of_it_and_gives_what_a_dict_gives(use):
    notes, plain = Notes(), {"a": 1, "b": [2]}
    got = use(WatchedDict.of(plain, notes))
    assert got == use(plain) or pickle.loads(got) == plain
    assert ("read_all",) in notes or {("read", "a"), ("read", "b")} <= set(notes)


def test_a_change_to_a_watched_dict_reaches_the_original_and_one_to_its_copy_does_not():
    plain = {"a": 1, "b": 2}
    watched = WatchedDict.of(plain, Notes())
    watched["c"] = watched.pop("a")
    watched.update([("d", 4)], e=5)
    watched.copy().clear()
    assert plain == watched == {"b": 2, "c": 1, "d": 4, "e": 5}
