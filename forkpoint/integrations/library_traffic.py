"""Tells what a step does to the world from what libraries do for themselves, such as tracing, caching and probing."""

from __future__ import annotations

import functools
import sys
import threading
import traceback
from collections.abc import Callable
from types import FrameType

from forkpoint.recording import tracebacks
from forkpoint.recording.context import origin
from forkpoint.recording.kept_answers import KEPT
from forkpoint.recording.outside_effects import OutsideEffect
from forkpoint.recording.session import Session
from forkpoint.recording.steps import Task
from forkpoint.replay.loading_guard import LOADING

# Modules whose requests, commands and connections are their own business. A module that also wraps the agent's own
# requests, as instrumentation does, must not be here.
_OWN_BUSINESS = [
    f"{name}."
    for name in (
        # exporters of traces, errors and usage
        *("langsmith.client", "langsmith.async_client", "langsmith._internal._background_thread", "langsmith.env"),
        *("opentelemetry.exporter", "opentelemetry.sdk.resources", "sentry_sdk.transport", "logging.handlers"),
        *("langfuse.api", "langfuse._utils.request", "langfuse.request", "logfire._internal.exporters"),
        *("posthog.request", "ddtrace.internal.writer", "ddtrace.internal.telemetry", "mlflow.utils.rest_utils"),
        *("weave.trace_server_bindings", "wandb.sdk.internal", "wandb.sdk.lib", "statsd", "datadog.dogstatsd"),
        # credentials
        *("google.auth._default", "google.auth._cloud_sdk", "google.auth.compute_engine", "google.oauth2._client"),
        *("google.auth.impersonated_credentials", "azure.identity", "msal", "botocore.credentials", "botocore.tokens"),
        # caches of tokenisers, models and fonts
        *("tiktoken", "huggingface_hub.file_download", "huggingface_hub._snapshot_download", "transformers.utils"),
        *("nltk.downloader", "torch.hub", "fastembed.common", "litellm.litellm_core_utils.get_model_cost_map"),
        *("matplotlib.font_manager", "matplotlib.texmanager", "matplotlib.dviread"),
        # probes of the machine, and whatever a library does while it is imported
        *("platform", "uuid", "ctypes.util", "distro", "cpuinfo", "joblib.externals", "importlib._bootstrap"),
        # connections whose uses are recorded as tool calls
        *("mcp.client", "mcp.os", "mcp.shared", "fastmcp.client", "langchain.agents.middleware._execution"),
        *("forkpoint.store", "forkpoint.expressions", "smolagents.remote_executors"),
        # Forkpoint's own probes, and the processes of sandboxes
        *(
            "forkpoint.integrations.self_check",
            "forkpoint.hosting.process.held_resources",
            "forkpoint.recording.source",
        ),
        *("forkpoint.integrations.os_sandbox", "forkpoint.integrations.process_watcher"),
        *("forkpoint.integrations.smolagents.sandbox.monty.worker", "forkpoint.integrations.files.scratch"),
    )
]
_AROUND_A_STEP = ("langgraph.pregel.", "smolagents.local_python_executor.")
_judged: dict[str, bool | None] = {}  # by file: whether it is a library's own business, or None to look further


def leave_alone(package: str) -> None:
    """Makes what it does its own business too. Call it before any step."""
    _OWN_BUSINESS.append(f"{package}.")


def step_of_caller() -> tuple[Session, Task] | None:
    """The session and the task, if what the caller is about to do is a step's own doing. It raises if too late."""
    if is_too_late():
        raise PermissionError("This fork has ended, so it may no longer reach outside its process.")
    context = origin()
    session, task = context.session or Session.current(), context.task
    if not (task and session and session.is_open) or context.is_left_alone or is_libraries_own():
        return None
    return session, task


def step_of_request() -> tuple[Session, Task] | None:
    """The same for a request or a command, which is refused while a fork's routing is only being tried."""
    if Session.refuses_calls and not is_libraries_own():
        return Session.in_step()
    return step_of_caller()


def before_effect() -> Callable[[OutsideEffect], None] | None:
    """What to call just before an effect that cannot be replayed, if that is the agent's own doing."""
    if step := step_of_caller():
        return functools.partial(step[0].effects.before, step[1])
    if is_loading_agent():
        return LOADING.before
    return LOADING.before_in_thread if is_guarded_thread() else None


def is_guarded_thread() -> bool:
    """Whether the caller is the user's code in a fork's thread that belongs to no step, as one started on import."""
    if not LOADING.is_on or KEPT.is_loading or threading.current_thread() is threading.main_thread():
        return False
    is_apart = not (origin().task or origin().is_left_alone or is_libraries_own())
    return is_apart and bool(tracebacks.users_in(traceback.extract_stack()))


def is_loading_agent() -> bool:
    """Whether the caller is the agent's own code, on import or in its factory."""
    return KEPT.is_loading and not origin().is_left_alone and not is_libraries_own()


def is_too_late() -> bool:
    """Whether the caller would repeat an effect after its fork has ended, when nobody can be asked any more."""
    return Session.has_guarded_fork_ended() and not origin().is_left_alone and not is_libraries_own()


def is_libraries_own(frame: FrameType | None = None) -> bool:
    """Looks up the stack, the caller's or that of `frame`, as far as the user's own code."""
    frame = frame or sys._getframe(1)
    while frame:
        file = frame.f_code.co_filename
        if file not in _judged:
            _judged[file] = _judge(f"{frame.f_globals.get('__name__')}.", file)
        if (is_own := _judged[file]) is not None:
            return is_own
        frame = frame.f_back
    return False


def _judge(module: str, file: str) -> bool | None:
    if tracebacks.is_users(file) or module.startswith(_AROUND_A_STEP):
        return False
    return True if module.startswith(tuple(_OWN_BUSINESS)) and file != "<string>" else None
