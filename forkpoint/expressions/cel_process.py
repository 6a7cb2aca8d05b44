"""Evaluates CEL in a process of its own. Run it as `python cel_process.py SECONDS BYTES`.

The CEL library holds the GIL, cannot be interrupted and can overflow the stack, so it gets a process that may die.
The first line read is an expression, and each later line a list of variables to try it on. Each gets a line back.
"""

import contextlib
import importlib
import importlib.util
import json
import resource
import signal
import sys
from typing import Any

EXTRAS = ("lowerAscii", "upperAscii", "trim", "split", "join", "indexOf", "substring", "min", "max", "sum")
KINDS = {int: "a number", float: "a number", str: "text", list: "a list", dict: "a map", type(None): "null"}
MISMATCH = "an operator or a function got a type that it does not take, such as null or text for a number"


def load_library() -> tuple[Any, dict[str, Any]]:
    """The package's own start imports a command line, which takes many times longer than the rest."""
    spec = importlib.util.find_spec("cel")
    assert spec
    package = sys.modules["cel"] = importlib.util.module_from_spec(spec)
    native = importlib.import_module("cel.cel")
    vars(package).update({name: value for name, value in vars(native).items() if not name.startswith("_")})
    return native, importlib.import_module("cel.stdlib").STDLIB_FUNCTIONS


def verdict(program: Any, variables: dict[str, Any]) -> dict[str, Any]:
    try:
        result = program.execute(variables)
    except KeyError as error:
        return {"missing": str(error.args[0])[:100]}
    except IndexError as error:
        index = str(error).split()[-1]
        return {"error": "an index is negative: use size(list) - 1"} if index[0] == "-" else {"missing": f"[{index}]"}
    except MemoryError:
        raise
    except Exception as error:
        is_mismatch = str(error).startswith(("No such overload", "Undefined variable or function"))
        return {"error": MISMATCH if is_mismatch else " ".join(str(error).split())[:200].rstrip(".")}
    if isinstance(result, bool):
        return {"is_true": result}
    return {"error": f"it gives {KINDS.get(type(result), 'a value')}, not true or false"}


def main(seconds: float, memory: int) -> None:
    cel, library = load_library()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends with its input
    for limit, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_AS, memory)):
        with contextlib.suppress(ValueError, OSError):  # macOS has no limit on memory
            resource.setrlimit(limit, (most, most))
    signal.setitimer(signal.ITIMER_PROF, seconds)  # nothing handles its signal, so it kills
    try:
        program = cel.compile(json.loads(sys.stdin.buffer.readline()))
    except ValueError as error:
        print(json.dumps({"error": str(error)}), flush=True)
        return
    print(json.dumps(program.references()), flush=True)
    extras = {name: library[name] for name in program.functions() if name in EXTRAS}
    for line in sys.stdin.buffer:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        print(json.dumps([verdict(program, {**extras, **variables}) for variables in json.loads(line)]), flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]))
