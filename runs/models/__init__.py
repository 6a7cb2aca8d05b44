"""The tables. Agent processes write to them with SQL, so every column that they skip has a database default.

A column that is said to hold a cell holds JSON text in the form of `forkpoint.values.cells`.
"""

from runs.models.approvals import Approval, Decision
from runs.models.blobs import Blob, Pin, Sweep
from runs.models.experiments import Experiment, Trial
from runs.models.files import FileChange
from runs.models.recordings import Recording, SentBlobs
from runs.models.runs import ENDED, Agent, AllowedTool, Check, Run, Status
from runs.models.saved_inputs import SavedInput
from runs.models.secret_outlines import SecretOutline
from runs.models.submissions import Submission
from runs.models.timeline import Call, Checkpoint, Log, Note, StoreWrite

__all__ = [
    "ENDED",
    "Agent",
    "AllowedTool",
    "Approval",
    "Blob",
    "Call",
    "Check",
    "Checkpoint",
    "Decision",
    "Experiment",
    "FileChange",
    "Log",
    "Note",
    "Pin",
    "Recording",
    "Run",
    "SavedInput",
    "SecretOutline",
    "SentBlobs",
    "Status",
    "StoreWrite",
    "Submission",
    "Sweep",
    "Trial",
]
