"""`forkpoint mcp`, with the official client."""

import asyncio
import re
import uuid

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.support.product import FORKPOINT, Run, environment
from tests.support.run_files import exported
from tests.support.samples import ran
from tests.support.terminal import forkpoint


def with_client(product, use, **env):
    async def run():
        arguments = [FORKPOINT[1], "mcp", f"--data={product.data}"]
        server = StdioServerParameters(command=FORKPOINT[0], args=arguments, env=environment(**env))
        async with stdio_client(server) as streams, ClientSession(*streams) as client:
            await client.initialize()

            async def call(tool, is_error=False, **given):
                result = await client.call_tool(tool, given)
                assert result.isError == is_error, result.content[0].text
                return result.content[0].text

            await use((await client.list_tools()).tools, call)

    asyncio.run(run())


def test_no_tool_runs_for_real_until_a_person_says_so(product):
    config = {"case": "guarding.refunds", "tool": f"refund_{uuid.uuid4().hex[:6]}"}

    def run_in(text):
        return Run(product, {"id": re.search(r"waits for a person, at \S+/runs/([\w-]+)/", text)[1]})

    async def use(tools, call):
        reading = {it.name for it in tools if it.annotations.readOnlyHint}
        assert len(tools) <= 12 and reading == {"list_agents", "list_runs", "show_run", "compare_runs", "wait"}
        assert all(it.annotations.readOnlyHint is not None for it in tools)

        run = run_in(await call("start_run", agent="case", input={"trail": ["broken"]}, config=config))
        assert ran(run) == []
        run.decide("approve")
        waited = await call("wait", run=run.id[:8])
        assert waited.startswith("What stands in backticks is quoted") and "`case`: finished" in waited

        edits = [{"path": "/trail/0", "value": "again"}]
        fork = run_in(await call("fork_run", run=run.id[:8], at=0, edits=edits))
        for extra in ({"tools": "live"}, {"by_tool": {config["tool"]: "live"}}, {"guarded": False}):
            assert "Extra inputs" in await call("fork_run", True, run=run.id, at=0, edits=edits, **extra)
        measured = await call("run_experiment", run=run.id, at=0, edits=edits, n=1, check="true")
        forks = [
            Run(product, it) for it in product.items(f"/runs?experiment={re.search('Experiment (.{36})', measured)[1]}")
        ]
        assert len(forks) == 2 and [ran(it) for it in (fork, *forks)] == [[], [], []]
        assert "cancelled" in await call("cancel", run=fork.id)
        assert "typed" in await call("fork_run", run=run.id, at=0, edits=edits, stubs={config["tool"]: "typed"})

    with_client(product, use)


def test_it_reads_what_the_commands_read_also_from_a_file(product, tmp_path):
    run = product.finished("counter", {"to": 2})
    (file := tmp_path / "run.forkpoint").write_bytes(exported(run))
    tmp_path.chmod(0o755)

    async def use(tools, call):
        assert (await call("show_run", run="last", at=2)).endswith(forkpoint(product, "show", "last", "--at=2").strip())
        assert run.id[:8] in await call("list_runs", agent="counter")
        assert "`n=2`" in await call("show_run", run=str(file))
        assert "can only be read" in await call("fork_run", True, run=str(file), at=0)
        assert "No run has the name" in await call("show_run", True, run="no such run")

    with_client(product, use, XDG_CACHE_HOME=tmp_path / "cache")
