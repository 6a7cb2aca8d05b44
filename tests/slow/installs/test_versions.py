"""Agents on the releases of LangGraph that their projects have locked."""

import json
import subprocess

import pytest
from packaging.requirements import Requirement

from forkpoint.integrations import versions
from tests.support import fork_contract as contract
from tests.support.environments import EVERY_SHAPE, environment_with
from tests.support.product import AGENTS, FORKPOINT, ROOT, Product, Run, add, environment, until

# The first releases come with the libraries of their day. The last ones get the newest that they allow.
RELEASES = {
    "0.4.5": (
        "langgraph==0.4.5",
        "langchain-core==0.3.60",
        "langgraph-checkpoint==2.0.26",
        "langgraph-prebuilt==0.1.8",
    ),
    "0.4": ("langgraph==0.4.*", "langchain-core<1", "langgraph-prebuilt<0.5"),
    "0.5": ("langgraph==0.5.*", "langchain-core<1"),
    "0.6.0": ("langgraph==0.6.0", "langchain-core==0.3.72", "langgraph-checkpoint-postgres==2.0.21", "psycopg"),
    "0.6": ("langgraph==0.6.*", "langchain-core<1"),
    "1.0.0": (
        *(f"{name}==1.0.0" for name in ("langgraph", "langgraph-prebuilt", "langchain", "langchain-core")),
        "langgraph-checkpoint==2.1.2",
    ),
    "1.0": ("langgraph==1.0.*", "langchain", "langgraph-prebuilt==1.0.8"),  # the newest fails to import on 1.0
    "1.1": ("langgraph==1.1.*", "langchain"),
    "1.2": ("langgraph==1.2.*", "langchain"),
    "1.3": ("langgraph==1.3.*", "langchain"),
}
SINCE = {"agent_with_middleware": "1.0", "delta_channel": "1.2", "error_handler": "1.2"}
REPRESENTATIVE = ("called_twice", "gathered", "functional", "questions", "subgraph_in_a_tool")


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def project(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    installed = environment_with(folder / ".venv", *RELEASES[release], *["smolagents"] * EVERY_SHAPE)
    graphs = {"graph": f"{AGENTS}/graph_shapes.py:make", "smol": f"{AGENTS}/agent_shapes.py:make"}
    (folder / "langgraph.json").write_text(json.dumps({"graphs": dict(list(graphs.items())[: 1 + EVERY_SHAPE])}))
    with Product(folder, data=folder / "data") as product:
        yield product
        targets = [json.loads(target) for (target,) in product.sql("select target from runs_agent")]
        assert {target["python"] for target in targets} == {str(folder / ".venv/bin/python")}
    assert sorted(path.name for path in folder.glob(".venv/lib/*/site-packages/*.dist-info")) == installed


def test_graphs_run_and_fork_on_the_projects_own_langgraph(project):
    for shape in REPRESENTATIVE:
        parent = contract.recorded(project, "graph", shape)
        inside = next(row["number"] for row in parent.checkpoints() if row["scope"])
        fork = contract.to_the_end(parent.fork(inside, add("/trail/-", "EDITED")))
        assert "EDITED" in json.dumps(fork.output), shape
        assert parent["warnings"] == []
    same = parent.fork(1).wait("finished")
    assert contract.without_ids(same.output) == contract.without_ids(parent.output)
    assert not any("stamp" in call for call in contract.live_tools(same))
    assert "bound method" not in json.dumps([parent.checkpoints(), parent.calls()])


def test_a_program_is_recorded_and_forked_on_the_projects_own_langgraph(project, release):
    if not (EVERY_SHAPE or release in ("0.4.5", "1.0.0")):
        pytest.skip("EVERY_SHAPE=1 records on every release.")
    program = [project.data.parent / ".venv/bin/python", "shapes_program.py", *REPRESENTATIVE]
    subprocess.run(
        [*FORKPOINT, "record", f"--data={project.data}", "--", *program],
        cwd=AGENTS,
        env=environment(),
        check=True,
        timeout=180,
    )

    def finished():
        return {it["name"]: it for it in project.items("/runs?status=finished") if it["recorded"]}

    until(lambda: len(finished()) == len(REPRESENTATIVE), "the program's runs")
    for shape in REPRESENTATIVE:
        parent = Run(project, finished()[f"graph {shape}"])
        assert sorted(parent.steps()) == sorted(contract.recorded(project, "graph", shape).steps()), shape
        inside = next(row["number"] for row in parent.checkpoints() if row["scope"])
        fork = contract.to_the_end(parent.fork(inside, add("/trail/-", "EDITED")))
        assert "EDITED" in json.dumps(fork.output), shape


if EVERY_SHAPE:

    @pytest.mark.parametrize(("agent", "shape"), contract.SHAPES, ids=[name for _, name in contract.SHAPES])
    def test_the_fork_contract_holds(project, release, agent, shape):
        if release < SINCE.get(shape, ""):
            pytest.skip(f"It needs LangGraph {SINCE[shape]}.")
        contract.check(project, agent, shape)


def test_the_tests_the_docs_and_the_requirements_have_the_same_range():
    oldest, newest = (".".join(map(str, number)) for number in versions.TESTED["langgraph"])
    assert [*RELEASES][:: len(RELEASES) - 1] == [oldest, newest]
    assert f"{oldest} to {newest}" in (ROOT / "docs/versions.md").read_text()
    required = {it.name: it for it in map(Requirement, (ROOT / "requirements.txt").read_text().split())}
    assert required["langgraph-checkpoint-postgres"] == Requirement(versions.SAVER)
    for library, (first, last) in versions.TESTED.items():
        assert required[library] == Requirement(f"{library}>={'.'.join(map(str, first))},<{last[0] + 1}")
