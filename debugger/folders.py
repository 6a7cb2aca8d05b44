"""Where the files that are not code are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_BASE = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

IMPORT_ROOT = _PACKAGE.parent
TEMPLATES = _BASE / "templates"
STATIC = _BASE / "static"
EXAMPLES = _BASE / "examples"
