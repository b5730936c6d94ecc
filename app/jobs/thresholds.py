"""Giving a model's version a threshold. It is here, above the models, because a job's eval rows may choose it."""

import numpy as np
from fastapi import APIRouter, Request, Response
from numpy.typing import NDArray

from app.core.context import Context
from app.core.errors import Conflict
from app.core.names import new_id
from app.datasets.stored import open_dataset
from app.datasets.tables import Dataset
from app.http.dependencies import HeavyLane
from app.http.problems import documented
from app.jobs.stored import attempt_folder, read_all_eval_predictions
from app.jobs.tables import Job
from app.models import service as models
from app.models.schemas import ModelRead, ThresholdUpdate
from app.models.stored import store_changed_copy
from app.models.tables import ModelVersion
from gpu_core import Model
from gpu_core.api.options import ThresholdRule, choose_threshold
from gpu_core.api.planning import encode_target
from gpu_core.api.scoring import PROBABILITY_LINKS
from gpu_core.api.tables import Rows, as_floats, composed
from gpu_core.errors import InvalidInput, Problem

router = APIRouter(prefix="/models", tags=["models"])

_GIVE_NUMBER = "Give the threshold as a probability."


@router.post("/{reference}/threshold", status_code=201, responses=documented(404, 409))
async def set_threshold(
    request: Request, response: Response, lane: HeavyLane, reference: str, body: ThresholdUpdate
) -> ModelRead:
    """Add the name's next version: this model, with a threshold for its positive label."""
    model = await lane.run(request, add_version_with_threshold, reference, body)
    response.headers["Location"] = f"/v1/models/{model.id}"
    return model


def add_version_with_threshold(context: Context, reference: str, request: ThresholdUpdate) -> ModelRead:
    """Store a copy of a version with another threshold. A version never changes, so no cache of it goes stale."""
    found, model = models.load(context, reference)
    source = models.get(context, found.id)
    if source.gate == "pending":
        raise Conflict(f"Model {found.reference} is waiting for its schedule's gate; wait for the run to end.")
    threshold = _threshold(context, found, model, request.threshold)
    changed = model.with_threshold(threshold)
    details = found.details | {"threshold": threshold, "params": changed.params, "fingerprint": changed.fingerprint}
    # It keeps the gate's decision, or a rejected model would become the one that its bare name means.
    copy = ModelVersion(
        id=new_id("mdl"),
        name=source.name,
        job_id=source.job_id,
        dataset_id=source.dataset_id,
        details=details,
        gate=source.gate,
    )
    copy.set_tags(source.tags, source.description)

    def store() -> None:
        store_changed_copy(context.storage, source.id, copy.id, lambda each: each.with_threshold(threshold))

    return models.add_version(context, copy, "model.threshold_set", store)


def _threshold(context: Context, version: ModelVersion, model: Model, rule: ThresholdRule) -> float:
    if isinstance(rule, float):
        return rule
    model.require_two_classes()
    with context.database.read() as session:
        job = session.get(Job, version.job_id) if version.job_id else None
    if job is None or not model.metrics.get("eval"):
        lack = "was imported" if version.job_id is None else "had none" if job else "has had its job deleted"
        message = f"This threshold is chosen on the eval rows of a model's job, and {version.reference} {lack}."
        raise InvalidInput(Problem(f"{message} {_GIVE_NUMBER}", "threshold"))
    predictions = read_all_eval_predictions(context.storage, attempt_folder(job.id, job.attempt))
    probability = PROBABILITY_LINKS[model.output](predictions["raw"].to_numpy())[:, 1]
    weight = _weights(context, job, predictions["row"].to_numpy() - 1)
    return choose_threshold(rule, probability, encode_target(predictions["target"], model.labels), weight)


def _weights(context: Context, job: Job, numbers: NDArray[np.int64]) -> NDArray[np.float64]:
    """The weights of a job's eval rows, which its eval predictions do not hold."""
    weight, dataset_id = np.ones(len(numbers)), job.eval_dataset_id or job.dataset_id
    for name in filter(None, map(job.request.get, ("weight", "group_weight"))):
        with context.database.read() as session:
            if session.get(Dataset, dataset_id) is None:
                message = f"The eval rows' weights were in dataset {dataset_id}, which has been deleted."
                raise InvalidInput(Problem(f"{message} {_GIVE_NUMBER}", "threshold"))
        with open_dataset(context.storage, dataset_id) as table:
            weight *= as_floats(Rows(table, numbers).column(composed(name)))
    return weight
