"""Where the files that are not code are: inside the package in a wheel, beside it in a checkout."""

import hashlib
import sys
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_BASE = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

IMPORT_ROOT = _PACKAGE.parent
TEMPLATES = _BASE / "templates"
STATIC = _BASE / "static"
EXAMPLES = _BASE / "examples"


def own_command() -> list[str]:
    """Runs this very install. `-m` would find a `forkpoint` in the user's working folder or PYTHONPATH first."""
    code = (
        "import sys; sys.path.insert(0, sys.argv.pop(1)); import forkpoint.__main__ as it; del sys.path[0]; it.main()"
    )
    return [sys.executable, "-P", "-c", code, str(IMPORT_ROOT)]


def digest(folder: Path) -> str:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:10]
