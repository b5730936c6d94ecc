"""The client's calls on studies."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from boostyard.client.catalog import CatalogCalls
from boostyard.client.connection import Request, idempotency_key, route
from boostyard.client.errors import BoostyardError, warn
from boostyard.client.files import FilePath, media_type, replacing
from boostyard.client.jobs import cancelled_on_interrupt, job_request, wait_for_study
from boostyard.client.replies import Study
from boostyard.client.uploads import Data


class StudyCalls(CatalogCalls):
    def cross_validate(
        self,
        data: Data,
        target: str | Sequence[str],
        *,
        folds: int | None = None,
        wait: bool = True,
        progress: bool = True,
        **job: Any,
    ) -> Study:
        """Train on each of `folds` splits of the rows, and wait for the scores. Ctrl-C cancels the study.

        Other keywords are those of `train`. With `wait=False`, the queued study is returned at once.
        """
        return self._run_study({"kind": "cross_validation", "folds": folds}, data, target, job, wait, progress)

    def tune(
        self,
        data: Data,
        target: str | Sequence[str],
        *,
        space: Mapping[str, Mapping[str, Any]] | None = None,
        trials: int | None = None,
        seconds: float | None = None,
        parallel: int | None = None,
        wait: bool = True,
        progress: bool = True,
        **job: Any,
    ) -> Study:
        """Search for the best options, and register a model that has them. Other keywords are as in `cross_validate`.

        `space` is like `{"depth": {"low": 4, "high": 8}, "bootstrap_type": {"choices": ["MVS", "No"]}}`.
        """
        fields = {"kind": "tuning", "space": space, "trials": trials, "seconds": seconds, "parallel": parallel}
        return self._run_study(fields, data, target, job, wait, progress)

    def evaluate_features(
        self,
        data: Data,
        target: str | Sequence[str],
        feature_sets: Mapping[str, Sequence[str]],
        *,
        offset: int | None = None,
        experiment_count: int | None = None,
        experiment_size: int | None = None,
        wait: bool = True,
        progress: bool = True,
        **job: Any,
    ) -> Study:
        """Judge what each named set of columns adds to a model. Other keywords are as in `cross_validate`."""
        fields = {
            "kind": "feature_evaluation",
            "feature_sets": feature_sets,
            "offset": offset,
            "experiment_count": experiment_count,
            "experiment_size": experiment_size,
        }
        return self._run_study(fields, data, target, job, wait, progress)

    def study(self, study_id: str, *, wait: bool = False, progress: bool = True) -> Study:
        """With `wait`, once it has ended, however it ended. Ctrl-C stops the wait and leaves the study running."""
        study = Study(**self._connection.get(route("studies", study_id)))
        try:
            return wait_for_study(self._connection, study, progress) if wait else study
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"The study goes on. To stop it, call client.cancel_study({study_id!r}).")
            raise

    def studies(self, status: str | None = None, kind: str | None = None) -> Iterator[Study]:
        return (Study(**item) for item in self._connection.items(route("studies"), status=status, kind=kind))

    def download_predictions(self, study_id: str, path: FilePath) -> Path:
        """Stream a cross-validation's out-of-fold predictions to a .csv or .parquet file."""
        headers = {"Accept": media_type(Path(path), (".csv", ".parquet"))}
        with replacing(Path(path)) as draft:
            self._connection.send(Request("GET", route("studies", study_id, "predictions"), headers=headers), draft)
        return Path(path)

    def cancel_study(self, study_id: str) -> Study:
        return Study(**self._connection.json(Request("POST", route("studies", study_id, "cancel"))))

    def delete_study(self, study_id: str) -> None:
        """Delete a study that has ended, with its jobs. Its model stays."""
        self._delete("studies", study_id)

    def _run_study(
        self,
        fields: Mapping[str, Any],
        data: Data,
        target: str | Sequence[str],
        keywords: Mapping[str, Any],
        wait: bool,
        progress: bool,
    ) -> Study:
        given = {name: value for name, value in fields.items() if value is not None}
        with job_request(self._connection, data, target, keywords) as job:
            request = Request("POST", route("studies"), headers=idempotency_key(), json={**given, "job": job})
            study = Study(**self._connection.json(request))
        warn(study.warnings or ())
        if not wait:
            return study
        with cancelled_on_interrupt(study, self.cancel_study):
            study = wait_for_study(self._connection, study, progress)
        if study.error:
            causes = (f" Job {job.job_id} failed: {job.error.message}" for job in study.jobs or () if job.error)
            raise BoostyardError(f"Study {study.id} failed: {study.error.message}{next(causes, '')}")
        if study.status != "succeeded":
            raise BoostyardError(f"Study {study.id} was {study.status}.")
        return study
