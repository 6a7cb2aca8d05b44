"""Installs and uninstalls the integrations in a new process. Prints, as JSON, the names that each one changed."""

import importlib
import json
import sys

LIBRARIES = (
    *("langgraph.graph", "langgraph.cache.memory", "langchain_core.caches", "langchain.agents", "smolagents"),
    *("langchain_anthropic", "mcp.client.sse", "mcp.client.stdio", "mcp.client.streamable_http", "mcpadapt.core"),
    *("mcpadapt.smolagents_adapter", "langchain_mcp_adapters.tools", "multiprocessing.pool", "uuid"),
    *(
        "httpx",
        "httpx2",
        "urllib3",
        "urllib.request",
        "aiohttp",
        "psycopg",
        "subprocess",
        "langchain_core.vectorstores",
    ),
)
PACKAGES = {name.partition(".")[0] for name in LIBRARIES} | {"pydantic", "threading", "concurrent", "builtins"}
PACKAGES |= {"os", "io", "sqlite3", "tempfile", "pathlib", "tarfile", "http", "socket", "ssl", "asyncio"}
NAMES = ("files", "stdlib", "langgraph", "langchain", "smolagents", "mcp", "http", "commands", "outside")


def attributes():
    """Of the libraries' modules and classes."""
    modules = {name: it for name, it in list(sys.modules.items()) if name.partition(".")[0] in PACKAGES and it}
    classes = {
        f"{name}.{key}": value
        for name, module in modules.items()
        for key, value in list(vars(module).items())
        if isinstance(value, type) and value.__module__ == name
    }
    return {(owner, key): value for owner, it in (modules | classes).items() for key, value in list(vars(it).items())}


def changes(before):
    now, owners = attributes(), {owner for owner, _ in before}
    names = [name for name in before.keys() | now.keys() if name[0] in owners]
    changed = [name for name in names if before.get(name, ...) is not now.get(name, ...)]
    return sorted(".".join(name) for name in changed if not isinstance(now.get(name), type(sys)))


def main():
    for name in LIBRARIES:
        importlib.import_module(name)
    integrations = {name: importlib.import_module(f"forkpoint.integrations.{name}") for name in NAMES}
    lazy = ("smolagents.sandbox.executor_hook", "smolagents.class_wrappers", "mcp.version_1")
    switch, class_wrappers, _ = (importlib.import_module(f"forkpoint.integrations.{name}") for name in lazy)

    def install(name):
        for _ in range(2):
            integrations[name].install()
        if name == "smolagents":  # what a run adds
            class_wrappers.wrap_classes()
            switch.switch_on("monty")

    before, found = attributes(), {}
    for name, integration in integrations.items():
        install(name)
        patched = changes(before)
        integration.uninstall()
        found[name] = {"patched": patched, "left": changes(before)}
    for name in NAMES:
        install(name)
    patched = changes(before)
    for name in NAMES:  # in the order of installing, and not its reverse
        integrations[name].uninstall()
    print(json.dumps({**found, "all": {"patched": patched, "left": changes(before)}}))


if __name__ == "__main__":
    main()
