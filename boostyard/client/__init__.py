"""The client of a running service. The names below are its public surface; the modules are not."""

from boostyard.client.client import Client
from boostyard.client.errors import BoostyardError, BoostyardWarning, Problem
from boostyard.client.model import Explanation, RemoteModel
from boostyard.client.replies import (
    Column,
    Dataset,
    Evaluation,
    Job,
    JobError,
    Key,
    ModelDetails,
    Progress,
    Run,
    Schedule,
)

__all__ = [
    "BoostyardError",
    "BoostyardWarning",
    "Client",
    "Column",
    "Dataset",
    "Evaluation",
    "Explanation",
    "Job",
    "JobError",
    "Key",
    "ModelDetails",
    "Problem",
    "Progress",
    "RemoteModel",
    "Run",
    "Schedule",
]
