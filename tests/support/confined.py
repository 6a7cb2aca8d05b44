"""A project whose agents run in the OS sandbox."""

import shutil

from tests.support.product import AGENTS, API_KEY, Product

SALES = "region,amount\nNorth,3\nSouth,4\nNorth,2\n"


def project_in(folder):
    (project := folder / "project").mkdir()
    for name in ("confined.py", "analyst.py", "agent_shapes.py", "fakes.py"):
        shutil.copy(AGENTS / name, project)
    (project / "sales.csv").write_text(SALES)
    (project / ".env").write_text(f"SERVICE_API_KEY={API_KEY}\n")
    (project / "langgraph.json").write_text(
        '{"env": ".env", "graphs": {"confined": "./confined.py:make", "analyst": "./analyst.py:make"}}'
    )
    return project


def serving(project, *flags, **settings):
    settings = {"MPLBACKEND": "agg", **settings}
    return Product("langgraph.json", *flags, data=project.parent / "data", cwd=project, env=settings)


def confined(product, *code, given=None, seconds=60, **more):
    input, config = {"task": "Work.", "additional_args": given or {}}, {"code": code, "seconds": seconds}
    return product.start("confined", input, config=config, **{"sandbox": "os", **more})


def last(run):
    return run.checkpoints()[-1]["number"]


def errors(run):
    return [(step.get("error") or {}).get("message") for step in run.state(last(run))["memory"][1:]]
