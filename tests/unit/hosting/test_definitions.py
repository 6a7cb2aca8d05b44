"""Which project code may run between two library imports that are made ahead of it."""

import sys
import types

import pytest

from forkpoint.hosting.process.libraries.definitions import Definitions

HELPERS = (
    "import pandas as pd\nLIMIT = 3\ndef configure():\n    pd.set_option('a', 1)\ndef double(x):\n    return 2 * x"
)


@pytest.fixture
def only_defines(tmp_path, monkeypatch):
    (helpers := tmp_path / "helpers.py").write_text(HELPERS)
    monkeypatch.setitem(sys.modules, "helpers", types.ModuleType("helpers"))

    def judge(source, line=None):
        (tmp_path / "agent.py").write_text(source)
        return Definitions({"helpers": str(helpers)}.get).are_all_in(str(tmp_path / "agent.py"), "", line)

    return judge


@pytest.mark.parametrize(
    "source",
    [
        "import os, sys\nos.environ.setdefault('A', '1')\nos.environ['B'] = '2'\nsys.path.insert(0, 'lib')",
        "from dotenv import load_dotenv\nload_dotenv()",
        "import logging\nlogger = logging.getLogger(__name__)",
        "import pandas as pd\nfrom langchain_core.tools import tool\n@tool\ndef f(a: pd.Series):\n    pd.read_csv(a)",
        "from pydantic import BaseModel, Field\nclass Order(BaseModel):\n    count: int = Field(default=1)",
        "from helpers import configure\nTOOLS: list[object] = [configure]",
        "from helpers import LIMIT, double\nMOST = double(LIMIT)",
        "import helpers\nif __name__ == '__main__':\n    helpers.configure()",
    ],
)
def test_definitions_leave_libraries_alone(only_defines, source):
    assert only_defines(source)


@pytest.mark.parametrize(
    "source",
    [
        "import matplotlib\nmatplotlib.use('Agg')",
        "import random\nrandom.seed(0)",
        "import sys, pysqlite3\nsys.modules['sqlite3'] = pysqlite3",
        "import logging\nlogger = logging.getLogger('httpx')\nlogger.setLevel(10)",
        "from library import OPTIONS\nalias = OPTIONS\nalias['key'] = 1",
        "from library import PLUGINS\nalias = PLUGINS\nalias += [1]",
        "from helpers import configure\nSTEPS = [configure]\nfor step in STEPS:\n    step()",
        "from library import *\nconfigure()",
        "import json\njson.dumps = repr",
        "import json\nsetattr(json, 'dumps', repr)",
        "from langchain_core.globals import set_debug\nset_debug(True)",
        "from helpers import configure\nconfigure()",
        "import helpers\nhelpers.pd.options.mode.copy_on_write = True",
        "def now(function):\n    function()\n@now\ndef start():\n    import library",
        "import library\nclass Settings:\n    def __init__(self):\n        library.start()\nSettings()",
    ],
)
def test_anything_else_may_change_a_library(only_defines, source):
    assert not only_defines(source)


def test_code_below_the_import_does_not_count(only_defines):
    assert only_defines("import random\nimport library\nrandom.seed(0)", line=2)
