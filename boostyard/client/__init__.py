"""The client of a running service. The names below are its public surface; the modules are not."""

from boostyard.client.client import Client
from boostyard.client.errors import BoostyardError, BoostyardWarning, Problem
from boostyard.client.files import TableFile
from boostyard.client.model import Explanation, RemoteModel
from boostyard.client.replies import (
    Attempt,
    AuditEntry,
    Batch,
    Column,
    Dataset,
    Delivery,
    Evaluation,
    Job,
    JobError,
    Key,
    ModelDetails,
    Part,
    Progress,
    Run,
    Schedule,
    Source,
    Study,
    StudyJob,
    StudyProgress,
    Webhook,
)

__all__ = [
    "Attempt",
    "AuditEntry",
    "Batch",
    "BoostyardError",
    "BoostyardWarning",
    "Client",
    "Column",
    "Dataset",
    "Delivery",
    "Evaluation",
    "Explanation",
    "Job",
    "JobError",
    "Key",
    "ModelDetails",
    "Part",
    "Problem",
    "Progress",
    "RemoteModel",
    "Run",
    "Schedule",
    "Source",
    "Study",
    "StudyJob",
    "StudyProgress",
    "TableFile",
    "Webhook",
]
