"""Tells whether a tool does anything to the world besides making calls that are recorded.

If not, a fork can run it again, to get to a graph inside it or to try its new code. So this listens to what the tool's
own code calls, and that of the graph's nodes. Any function not known to be harmless counts as a possible effect.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from http.client import HTTPConnection, HTTPResponse
from pathlib import PurePath
from types import FrameType, ModuleType
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langgraph.store.memory import InMemoryStore

from forkpoint.integrations.outside import processes
from forkpoint.integrations.stdlib import thread_context
from forkpoint.recording import profile_hook, tracebacks
from forkpoint.recording.context import here
from forkpoint.values import tool_functions

MOST_CALLS = 20_000  # after that many, it gives up and lets the tool run at full speed

MOST_EVENTS = 200_000  # the same, with all that libraries do for a tool which has run no graph
_TOO_MUCH = "more code than can be followed"
_NOT_BEGUN = "code that was not followed"
_PASSES_ON = tool_functions.__file__  # what that calls counts as called by the code around it
_STORING = ("forkpoint.values.", "forkpoint.store.")
_LIBRARIES = ("langchain", "langchain_core", "langgraph", "deepagents", "smolagents", "forkpoint")
_HARMLESS = tuple(
    f"{name}."
    for name in (
        *("forkpoint", "langgraph", "langchain.agents", "langchain.chat_models", "deepagents.graph", "smolagents"),
        *(f"langchain_core.{it}" for it in ("messages", "prompts", "prompt_values", "runnables", "tools", "load")),
        *(f"langchain_core.{it}" for it in ("output_parsers", "documents", "utils", "callbacks", "decisions", "_api")),
        *("pydantic", "pydantic_core", "typing", "typing_extensions", "dataclasses", "enum", "abc", "_abc", "copy"),
        *("builtins", "collections", "_collections", "_collections_abc", "itertools", "functools", "_functools"),
        *("json", "re", "_sre", "string", "textwrap", "pprint", "operator", "_operator", "math", "decimal", "base64"),
        *("time", "datetime", "_datetime", "zoneinfo", "uuid", "random", "_random", "secrets", "_hashlib"),
        *("logging", "warnings", "_warnings", "traceback", "contextlib", "_contextvars", "importlib", "encodings"),
        *("_frozen_importlib", "_frozen_importlib_external", "posixpath", "genericpath"),
        *("hashlib", "zlib", "binascii", "_struct", "unicodedata", "statistics", "fractions", "heapq", "_heapq"),
        *("_bisect", "difflib", "html", "urllib.parse", "ast", "shlex", "csv", "_csv", "xml.etree", "bs4", "yaml"),
        # What these do to the world is recorded as calls.
        *("requests", "httpx", "httpx2", "urllib3", "aiohttp", "urllib.error", "botocore.client", "subprocess"),
        *("openai", "anthropic", "google.genai", "ollama", "asyncio.subprocess", "langchain_core.retrievers"),
    )
)
_HARMLESS_FUNCTIONS = (
    "os.getenv",
    "langchain_core.vectorstores.base.as_retriever",
    "os.__getitem__",
    "sys._getframe",
    "posix.urandom",
    "posix.getpid",
    "asyncio.tasks.sleep",
    "concurrent.futures._base.result",
)


class EffectDetector:
    """Listens to the functions that one tool calls.

    `found` names the first possible effect. `guard`, if set, is called before that takes place.
    """

    def __init__(self, package: str, guard: Callable[[str], None] | None) -> None:
        self._package, self._guard = "" if package in _LIBRARIES else package, guard
        self._left, self._events, self._own_files = MOST_CALLS, 0, dict[str, bool]()
        self.is_listening, self.is_guarding, self.found = False, guard is not None, _NOT_BEGUN

    def begin(self) -> None:
        """Call it just before the tool's own function, past the library's checks of its input."""
        if self.found is _NOT_BEGUN:
            self.is_listening, self.found = True, ""
            profile_hook.set_hook()

    def end(self) -> None:
        """The tool's own function has returned."""
        self.is_listening = False
        profile_hook.set_hook()

    def hear(self, frame: FrameType, event: str, argument: Any) -> None:
        self._events += 1
        if self._events == MOST_EVENTS and not self._guard and not any(it.ran_graph for it in here().live_calls):
            self._find(_TOO_MUCH)
        caller = frame.f_back if event == "call" else frame if event == "c_call" else None
        while caller is not None and caller.f_code.co_filename == _PASSES_ON:
            caller = caller.f_back
        if caller is None or self._own_files.get(caller.f_code.co_filename) is False or not self._is_own(caller):
            return
        self._left -= frame.f_code.co_filename != _PASSES_ON
        if self._left < 0 and not self._guard:
            self._find(_TOO_MUCH)
        elif event == "c_call":
            if isinstance(getattr(argument, "__self__", None), HTTPResponse):
                return
            self._check(_module_of(argument), argument.__name__, caller)
        elif frame.f_code.co_filename != "<string>" and not self._is_own(frame):  # a dataclass's methods have no file
            self._check(str(frame.f_globals.get("__name__")), frame.f_code.co_name, frame)

    def miss(self) -> None:
        self._find("code that cannot be followed under a profiler")

    def _is_own(self, frame: FrameType) -> bool:
        file = frame.f_code.co_filename
        if file not in self._own_files:
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            self._own_files[file] = tracebacks.is_users(file) or package == self._package
        return self._own_files[file]

    def _check(self, module: str, name: str, frame: FrameType) -> None:
        if module.startswith("langgraph.store"):  # only that kind is rewound
            is_harmless = isinstance(_subject_of(frame), InMemoryStore)
        elif (module, name) == ("asyncio.tasks", "gather"):  # the event loop calls these, and so no one is heard to
            started = [it.cr_frame for it in frame.f_locals["coros_or_futures"] if getattr(it, "cr_frame", None)]
            is_harmless = all(
                self._is_own(it) or f"{it.f_globals['__name__']}.".startswith(_HARMLESS) for it in started
            )
        elif module == thread_context.__name__ and name != "submit":  # only that pool's threads are listened to
            module, name, is_harmless = "threading", "start", False
        elif module == processes.__name__:
            module, name, is_harmless = (
                frame.f_locals["original"].__module__,
                frame.f_locals["original"].__name__,
                False,
            )
        elif module == "forkpoint.integrations.langgraph.batched_stores":
            module, name, is_harmless = "langgraph.store", frame.f_locals["verb"], False
        elif module in ("urllib.request", "http.client"):
            is_harmless = name != "urlretrieve" and not isinstance(_subject_of(frame), HTTPConnection)
        elif module.startswith("pathlib"):
            is_harmless = hasattr(PurePath, name)
        else:
            is_harmless = f"{module}.".startswith(_HARMLESS) or f"{module}.{name}" in _HARMLESS_FUNCTIONS
        if not is_harmless and not _is_incidental(frame):
            self._find(name if name == "open" else f"{module.lstrip('_')}.{name}")

    def _find(self, what: str) -> None:
        if self._guard:
            self._guard(what)
        self.is_listening, self.found = False, self.found or what


def _module_of(function: Any) -> str:
    """Of a function or a method that is written in C."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, ModuleType) or owner is None:
        return str(getattr(owner, "__name__", None) or function.__module__ or "builtins")
    kind = owner if isinstance(owner, type) else type(owner)
    return next((it for it in kind.__mro__ if function.__name__ in vars(it)), kind).__module__


def _subject_of(frame: FrameType) -> Any:
    return frame.f_locals.get("self") if frame.f_code.co_varnames[:1] == ("self",) else None


def _is_incidental(frame: FrameType | None) -> bool:
    """Whether it is within a model's call, a callback handler, or the work of recording."""
    smolagents = sys.modules.get("smolagents")
    kinds = (BaseChatModel, BaseCallbackHandler, *([smolagents.Model] if smolagents else []))
    while frame:
        if str(frame.f_globals.get("__name__")).startswith(_STORING) or issubclass(type(_subject_of(frame)), kinds):
            return True
        frame = frame.f_back
    return False
