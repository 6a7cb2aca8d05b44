"""The Store's index, as langgraph.json describes it."""

import json
import sys

import pytest

from forkpoint.errors import LoadError
from forkpoint.hosting.loading import store_index
from forkpoint.hosting.projects import manifest, targets
from tests.support.product import AGENTS

PROJECT = AGENTS / "served_project"


@pytest.fixture
def index_of(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])

    def load(embed):
        (tmp_path / manifest.NAME).write_text(json.dumps({"graphs": {"g": "g.py:g"}, "store": {"index": embed}}))
        return store_index.load(targets.of_project(tmp_path / manifest.NAME)[0])

    return load


def test_embed_may_be_an_embeddings_object_or_a_providers_model(index_of, monkeypatch):
    assert index_of({"embed": f"{PROJECT}/vectors.py:axes"})["embed"].embed_query("food") == [1.0, 0.01]
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    assert index_of({"embed": "openai:text-embedding-3-small"})["embed"].model == "text-embedding-3-small"


@pytest.mark.parametrize(
    ("index", "reason"),
    [
        ({"dims": 2}, "store.index.embed names a model"),
        ({"embed": "a:b", "fields": "text"}, "fields is a list"),
        ({"embed": "./none.py:embed"}, "there is no file"),
        ({"embed": f"{PROJECT}/vectors.py:embd"}, "has no 'embd'"),
        ({"embed": "nobody:model"}, "'nobody:model', which does not load"),
    ],
)
def test_a_wrong_index_names_its_cause(index_of, index, reason):
    with pytest.raises(LoadError, match=reason):
        index_of(index)
