"""Which of the variables that an agent sets need a preloading server of their own, and what a server compiles."""

import importlib
import os
import select
import sys
from importlib.machinery import SourceFileLoader

import pytest

from forkpoint.hosting.process import compiled_sources, preloaded_libraries
from forkpoint.hosting.process.preloaded_libraries import PreloadedLibraries


@pytest.fixture
def preload(tmp_path, monkeypatch):
    """Preloads a package that reads READ and fills in WRITTEN."""
    (tmp_path / "preloaded_package").mkdir()
    (tmp_path / "preloaded_package/__init__.py").write_text("from . import inner")
    inner = "import os\nREAD = os.getenv('READ')\nos.environ.setdefault('WRITTEN', 'by the library')"
    (tmp_path / "preloaded_package/inner.py").write_text(inner)
    monkeypatch.syspath_prepend(tmp_path)

    def load(overrides):
        libraries = PreloadedLibraries(overrides)
        with libraries.noting():
            importlib.import_module("preloaded_package")
        return libraries

    yield load
    os.environ.pop("WRITTEN", None)
    del sys.modules["preloaded_package"], sys.modules["preloaded_package.inner"]


def needed(libraries, code):
    asked = []
    with libraries.following(lambda overrides, reads: asked.append(overrides)) as finish:
        exec(code, {})
        finish()
    return asked


def test_an_agent_that_sets_nothing_needs_no_other_server_and_gets_a_librarys_writes_on_import(preload):
    libraries = preload({})
    assert (needed(libraries, "pass"), os.getenv("WRITTEN")) == ([], None)
    assert (needed(libraries, "import preloaded_package"), os.getenv("WRITTEN")) == ([], "by the library")


def test_an_override_is_read_by_its_module_and_is_dropped_when_the_code_no_longer_sets_it(preload, monkeypatch):
    libraries = preload({"preloaded_package.inner": {"READ": "set"}})
    assert (sys.modules["preloaded_package.inner"].READ, os.getenv("READ")) == ("set", None)
    assert needed(libraries, "import preloaded_package") == [{}]
    os.environ.pop("WRITTEN")
    monkeypatch.setenv("READ", "set")
    assert needed(libraries, "import preloaded_package") == []


def test_a_module_brings_what_it_imports_also_through_a_cycle():
    imports = {"top": {"a"}, "a": {"b", "left"}, "b": {"a", "right"}, "apart": {"plain"}}
    brought = preloaded_libraries._spread({"left": 1, "right": 2}, imports)
    assert brought == {"top": 3, "a": 3, "b": 3, "left": 1, "right": 2}


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """Saves a source, and compiles it as an agent process does. Then the server catches up."""
    monkeypatch.setattr(SourceFileLoader, "source_to_code", SourceFileLoader.source_to_code)  # so that it is put back
    sources, file = compiled_sources.CompiledSources(), tmp_path / "agent.py"
    servers_end = os.dup(sources.named)
    sources.use_in_child()
    sources.named = servers_end

    def compile_(source):
        file.write_bytes(source)
        code = SourceFileLoader("agent", str(file)).source_to_code(source, str(file))
        while select.select([servers_end], [], [], 0)[0]:
            sources.compile_next()
        return code

    yield compile_
    os.close(servers_end)
    os.close(sources._naming)


def test_the_servers_code_is_used_until_the_source_changes(compiled):
    own, servers, again = (compiled(b"word = 'old'") for _ in range(3))
    assert own == servers and servers is again
    assert "new" in compiled(b"word = 'new'").co_consts


def test_each_process_gets_the_compilers_warning(compiled):
    for _ in range(3):
        with pytest.warns(SyntaxWarning):
            compiled(b"assert (1, 2)")
