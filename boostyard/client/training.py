"""The client's calls on jobs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from boostyard.client.catalog import CatalogCalls
from boostyard.client.connection import Request, idempotency_key, route
from boostyard.client.errors import BoostyardError, warn
from boostyard.client.job_request import job_request
from boostyard.client.model import RemoteModel
from boostyard.client.replies import Job, Label
from boostyard.client.uploads import Data
from boostyard.client.waiting import cancelled_on_interrupt, wait_for


class TrainingCalls(CatalogCalls):
    def train(
        self,
        data: Data,
        target: str | Sequence[str],
        *,
        model_name: str | None = None,
        eval_dataset: Data | None = None,
        eval_fraction: float | None = None,
        weight: str | None = None,
        baseline: str | Sequence[str] | None = None,
        time_column: str | None = None,
        id_column: str | None = None,
        group_id: str | None = None,
        group_weight: str | None = None,
        pairs_dataset: Data | None = None,
        positive_label: Label | None = None,
        init_model: RemoteModel | str | None = None,
        refit: bool | None = None,
        time_limit_seconds: float | None = None,
        shards: int | None = None,
        preset: Literal["default", "best"] | None = None,
        params: Mapping[str, Any] | None = None,
        progress: bool = True,
        **options: Any,
    ) -> RemoteModel:
        """Upload the data unless it is a stored `Dataset`, train on it and wait. Ctrl-C cancels the job.

        Training options, under CatBoost's names, are keywords, as in `depth=8`, or go in `params`.
        """
        job = self.submit(
            data,
            target,
            model_name=model_name,
            eval_dataset=eval_dataset,
            eval_fraction=eval_fraction,
            weight=weight,
            baseline=baseline,
            time_column=time_column,
            id_column=id_column,
            group_id=group_id,
            group_weight=group_weight,
            pairs_dataset=pairs_dataset,
            positive_label=positive_label,
            init_model=init_model,
            refit=refit,
            time_limit_seconds=time_limit_seconds,
            shards=shards,
            preset=preset,
            params=params,
            **options,
        )
        with cancelled_on_interrupt(job, self.cancel):
            job = wait_for(self._connection, job, progress)
        if job.error:
            raise BoostyardError(f"Job {job.id} failed: {job.error.message}")
        if job.model_id is None:
            raise BoostyardError(f"Job {job.id} was {job.status}, and left no model.")
        return self.model(job.model_id)

    def submit(
        self,
        data: Data,
        target: str | Sequence[str],
        *,
        model_name: str | None = None,
        eval_dataset: Data | None = None,
        eval_fraction: float | None = None,
        weight: str | None = None,
        baseline: str | Sequence[str] | None = None,
        time_column: str | None = None,
        id_column: str | None = None,
        group_id: str | None = None,
        group_weight: str | None = None,
        pairs_dataset: Data | None = None,
        positive_label: Label | None = None,
        init_model: RemoteModel | str | None = None,
        refit: bool | None = None,
        time_limit_seconds: float | None = None,
        shards: int | None = None,
        preset: Literal["default", "best"] | None = None,
        params: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Job:
        """Queue the job that `train` would, and return at once."""
        fields = {
            "model_name": model_name,
            "eval_dataset": eval_dataset,
            "eval_fraction": eval_fraction,
            "weight": weight,
            "baseline": baseline,
            "time_column": time_column,
            "id_column": id_column,
            "group_id": group_id,
            "group_weight": group_weight,
            "pairs_dataset": pairs_dataset,
            "positive_label": positive_label,
            "init_model": init_model,
            "refit": refit,
            "time_limit_seconds": time_limit_seconds,
            "shards": shards,
            "preset": preset,
            "params": params,
        }
        with job_request(self._connection, data, target, fields | options) as body:
            job = Job(**self._connection.json(Request("POST", route("jobs"), headers=idempotency_key(), json=body)))
        warn(job.warnings)
        return job

    def wait(self, job_id: str, *, progress: bool = True) -> Job:
        """The job once it has ended, however it ended. Ctrl-C stops the wait and leaves the job running."""
        try:
            return wait_for(self._connection, self.job(job_id), progress)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"The job goes on. To stop it, call client.cancel({job_id!r}).")
            raise

    def job(self, job_id: str) -> Job:
        return Job(**self._connection.get(route("jobs", job_id)))

    def jobs(self, status: str | None = None) -> Iterator[Job]:
        return (Job(**item) for item in self._connection.items(route("jobs"), status=status))

    def cancel(self, job_id: str) -> Job:
        return Job(**self._connection.json(Request("POST", route("jobs", job_id, "cancel"))))

    def delete_job(self, job_id: str) -> None:
        """Delete a job that has ended. Its model stays."""
        self._delete("jobs", job_id)
