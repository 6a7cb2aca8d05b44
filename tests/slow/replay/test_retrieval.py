"""An agent with a raw model call, retrieval and a request: recorded, priced, forked and kept as a test."""

import importlib.util
import shutil

import pytest

from tests.support.commands import replay
from tests.support.product import AGENTS, Product, add, remove, replace
from tests.support.shop import Shop
from tests.support.world import fates, whole, with_result

QUESTION = {"question": "how long do returns take"}


@pytest.fixture(scope="module")
def rag(tmp_path_factory):
    folder = tmp_path_factory.mktemp("retrieval")
    file = shutil.copy(AGENTS / "retrieval.py", folder)
    with Shop() as shop:
        (folder / ".env").write_text(f"RETRIEVAL_SERVER={shop.url}")
        with Product(f"{file}:graph", data=folder / "data") as product:
            run = product.finished(product.items("/agents")[0]["name"], QUESTION)
            yield run, shop, folder / "retrieval.py"


def tickets(shop):
    return [path for path, _ in shop.posts()].count("/tickets")


def test_it_gives_the_bare_result_and_every_call_is_counted_once(rag, monkeypatch):
    run, _, file = rag
    with Shop() as other:
        monkeypatch.setenv("RETRIEVAL_SERVER", other.url)
        spec = importlib.util.spec_from_file_location("bare_retrieval", file)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        other.take()
        bare, sent = module.graph.invoke(QUESTION), [path for path, _ in other.posts()]
    assert {**run.output, "sources": None} == {**bare, "sources": None}
    kinds = ["model", *["retriever", "embedding"] * 2, "tool", "retriever", "embedding", "http"]
    assert [it["kind"] for it in run.calls()] == kinds
    chats, embeddings = sent.count("/v1/chat/completions"), sent.count("/v1/embeddings")
    assert (run["usage"]["input_tokens"], run["usage"]["output_tokens"]) == (30 * chats + 5 * embeddings, 3 * chats)
    assert all(it["cost"] > 0 for it in run.calls() if it["kind"] in ("model", "embedding"))
    (found,) = whole(run, 3)["result"]
    assert found == {**vars_of(bare["sources"][0]), "score": bare["scored"][0][1]}


def vars_of(document):
    return {name: getattr(document, name) for name in ("page_content", "metadata", "id")}


def test_retrieval_follows_the_models_mode_and_no_fork_files_a_ticket(rag):
    run, shop, _ = rag
    live, reused = run.fork(1).wait("finished"), run.fork(1, models="reuse").wait("finished")
    assert live.output == reused.output == run.output and tickets(shop) == 1
    assert {source for _, source in fates(live, "model", "retriever", "embedding")} == {"live"}
    assert {it["source"] for it in reused.calls()} == {"recorded"} and reused["usage"]["input_tokens"] == 0


def test_documents_and_a_raw_models_reply_can_be_edited(rag):
    run, _, _ = rag
    edits = replace("/0/page_content", "edited"), add("/-", "added"), add("/0", {"page_content": "gone"}), remove("/0")
    sources = with_result(run, 3, *edits).wait("finished").output["sources"]
    assert [(it["$type"], it["page_content"]) for it in sources] == [("Document", "edited"), ("Document", "added")]
    assert "a document is a text" in with_result(run, 3, add("/-", 5), expect=422)
    fork = with_result(run, 0, replace("", "shipping"), by_tool={"POST " + rag[1].host: {"stub": {"id": 0}}})
    assert (fork.wait("finished").output["query"], fork.output["answer"]) == ("shipping", "shipping is free")


@pytest.mark.parametrize(
    ("old", "new", "status", "report"),
    [
        ("", "", 0, "tools:  search"),
        ('SEPARATOR = " "', 'SEPARATOR = ", "', 0, "for them:\n  retrievers: "),
        ("it.page_content for", "it.page_content[:3] for", 1, "/answer"),
        ("retriever.invoke(query))", 'retriever.invoke("oops"))', 1, "with other arguments"),
        ("    return SEPARATOR", "    os.remove(__file__)\n    return SEPARATOR", 1, "about to call posix.remove"),
    ],
)
def test_replay_runs_a_changed_tool_on_its_recorded_calls(rag, old, new, status, report):
    run, shop, file = rag
    source = file.read_text()
    file.write_text(source.replace(old, new))
    try:
        code, printed = replay(run, run.product.data)
        assert code == status and report in printed, printed
        assert file.exists() and tickets(shop) == 1
    finally:
        file.write_text(source)


def test_a_fork_runs_a_tool_whose_retriever_has_changed(rag):
    run, shop, file = rag
    source = file.read_text()
    file.write_text(source.replace('{"k": 1}', '{"k": 2}'))
    try:
        fork = run.fork(run.before("answer")).wait("waiting")
        assert fork.questions()[0]["value"]["json"] == {"text": "returns take 30 days shipping is free"}
        assert "has changed, so it ran" in fork.logs("note") and tickets(shop) == 1
    finally:
        file.write_text(source)


def test_a_recorded_approval_does_not_let_a_changed_tool_have_an_effect_in_a_replay(rag):
    run, _, file = rag
    held = run.product.start(run["agent"], QUESTION, approve={"tools": ["search"]}).wait("waiting")
    held.decide("approve").wait("finished")
    source = file.read_text()
    file.write_text(source.replace("    return SEPARATOR", "    os.remove(__file__)\n    return SEPARATOR"))
    code, printed = replay(held, run.product.data)
    assert code == 1 and "about to call posix.remove" in printed and file.exists()
