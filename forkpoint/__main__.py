"""The `forkpoint` command."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path

from forkpoint.guest.launcher import variables


def main() -> None:
    """Runs the command with the `debugger` and `runs` beside this package, since a project may have its own."""
    variables.leave_out_children()
    is_record = sys.argv[1:2] == ["record"]  # which must start at once, and so has its own short way
    if not (Path(__file__).resolve().parents[1] / "debugger/commands/main.py").is_file():  # the light install
        if is_record:
            import_module("forkpoint.guest.launcher.command").main_of_light_install()
        import_module("forkpoint.testing.command").main()
    for name in ("debugger", "runs"):
        spec = ModuleSpec(name, None)
        spec.submodule_search_locations = [str(Path(__file__).resolve().parents[1] / name)]
        sys.modules[name] = module_from_spec(spec)
    import_module("debugger.commands.record" if is_record else "debugger.commands.main").main()


if __name__ == "__main__":
    main()
