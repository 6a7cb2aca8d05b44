"""What is run of a script, which functions count as builders, and how a function is found again."""

import ast
import itertools
import sys
import textwrap

import pytest

from forkpoint.errors import LoadError
from forkpoint.rebuilding import call_sites, functions, sources, statements
from forkpoint.rebuilding.arguments import TodaysCall
from forkpoint.rebuilding.recipes import Cut


@pytest.fixture
def source(tmp_path):
    names = itertools.count()

    def written(text):
        (path := tmp_path / f"m{next(names)}.py").write_text(textwrap.dedent(text))
        return sources.read(str(path))

    return written


def steps_of(found, at):
    return [ast.unparse(it).splitlines()[0] for it, _ in statements.plan(found, at).steps]


def site_of(found):
    """Of the call to `make` in `build`."""
    sites = []

    class Made:
        def with_config(self, **config):
            return self

        invoke = with_config

    def make(*args):
        frame = sys._getframe(1)
        sites.append(call_sites.at(found.path, frame.f_code, frame.f_lasti, frame.f_lineno))
        return Made()

    exec(compile(found.tree, found.path, "exec"), names := {"make": make})
    names["build"]([])
    return sites[-1]


@pytest.mark.parametrize(
    ("body", "is_builder"),
    [
        ("return make()", True),
        ("return make().with_config(a=1)", True),
        ("graph = make(); graph = graph.with_config(); return graph, 1", True),
        ("tools = tools or [1]; return make(tools)", True),
        ("return make().invoke()", False),
        ("graph = make(); graph.invoke(); return graph", False),
        ("graph = make(); print(graph); return graph", False),
        ("return str(make())", False),
        ("tools = tools + [1]; return make(tools)", False),
        ("tools.append(1); return make(tools)", False),
        ("graph = make()", False),
    ],
)
def test_a_builder_returns_the_agent_without_running_it_or_changing_its_arguments(source, body, is_builder):
    assert site_of(source(f"def build(tools): {body}")).is_builder is is_builder


SCRIPT = """
    import os
    load()
    graph = make()
    graph.limit = 3
    send_mail()
    def helper(): return later, WORD
    WORD = "a"
    later = graph.invoke()
    if __name__ == "__main__":
        class State: pass
        main()
"""


def test_past_the_agent_only_definitions_are_run(source):
    found = source(SCRIPT)
    at = statements.cut_after(found, "graph", statements.cut_before(found, 9))
    assert steps_of(found, at) == [
        *("import os", "load()", "graph = make()", "graph.limit = 3"),
        *("def helper():", "WORD = 'a'", "class State:"),
    ]
    assert statements.plan(found, at).late == ["later"]


@pytest.mark.parametrize("edit", ["mail_them()", "x = send_mail()", "print(1)\n    send_mail(again=True)"])
def test_an_edit_past_the_agent_is_not_run(source, edit):
    cut = Cut(statements.keys(source(SCRIPT)), 4, "graph")
    today = source(SCRIPT.replace("send_mail()", edit).replace("load()", "load()\n    model = Model()"))
    assert steps_of(today, statements.cut_today(today, cut))[1:6] == [
        *("load()", "model = Model()", "graph = make()", "graph.limit = 3", "def helper():")
    ]


def test_an_edited_call_of_main_is_not_run(source):
    cut = Cut(statements.keys(source("setup()\ndef main(): pass\nmain()")), 2)
    today = source("setup()\ndef main(): pass\nasyncio.run(main())")
    assert steps_of(today, statements.cut_today(today, cut)) == ["setup()", "def main():"]


def test_a_script_is_not_run_past_a_read_of_the_terminal(source):
    assert statements.cut_before(source("a = 1\nname = input()\ngraph = make(name)\n"), 3) == 1


def test_a_name_that_is_bound_another_number_of_times_is_refused(source):
    cut = Cut(statements.keys(source("g = one()\ng.invoke()\ng = two()\ng.invoke()")), 1, "g")
    with pytest.raises(LoadError, match="cannot tell which statement"):
        statements.cut_today(source("g = two()\ng.invoke()"), cut)


@pytest.mark.parametrize(
    ("today", "expected"),
    [
        ("lambda: 0, lambda: 'a', lambda: 'b'", "b"),
        ("lambda: 'b', lambda: 'a'", "b"),
        ("lambda: 'a', lambda: 'edited'", "edited"),
        ("lambda: 0, lambda: 'a', lambda: 'edited'", None),
        ("lambda: 'b', lambda: 'edited'", None),
        ("lambda: 'a'", None),
    ],
)
def test_a_lambda_is_never_taken_for_another(source, today, expected):
    then = source("lambda: 'a', lambda: 'b'")
    found = functions.today(source(today), functions.place_of(then.path, then.codes[1][1]))
    assert (None if isinstance(found, str) else eval(found)) == expected


def test_only_arguments_that_the_program_cannot_have_changed_are_todays(source):
    found = source("""
        PROMPT, TOOLS, MODEL = "today", [], None
        def main(user):
            global MODEL
            MODEL, tone = user, 1
            TOOLS.append(user)
            word = "local"
            agent = make(MODEL, TOOLS, prompt=f"{PROMPT} {word}", name=user, new=tone, date=now())
    """)
    exec(compile(found.tree, found.path, "exec"), names := {})
    call = TodaysCall.find(found, statements.plan(found, None), names, ("main", "make", "agent"))
    recorded = dict.fromkeys(("model", "tools", "prompt", "name", "date", "removed"), "recorded")
    given, kept, left_out = call.arguments(["model", "tools"], recorded)
    assert given == {**dict.fromkeys(kept, "recorded"), "prompt": "today local"}
    assert (kept, left_out) == (["model", "tools", "name", "date"], ["new"])
