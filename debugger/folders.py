"""Where the files that are not code are: inside the package in a wheel, beside it in a checkout."""

import hashlib
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_BASE = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

IMPORT_ROOT = _PACKAGE.parent
TEMPLATES = _BASE / "templates"
STATIC = _BASE / "static"
EXAMPLES = _BASE / "examples"


def digest(folder: Path) -> str:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:10]
