"""The client's calls on a model name's traffic: its report, settings, labels and log."""

from datetime import date
from pathlib import Path
from typing import Any

from boostyard.client.catalog import CatalogCalls
from boostyard.client.connection import Request, route
from boostyard.client.errors import BoostyardError, warn
from boostyard.client.files import FilePath, Records, Table, carrying, media_type, read_fields, replacing
from boostyard.client.replies import CandidateReport, LabelUpload, MonitorReport, MonitorSettings

Time = date | str


class MonitorCalls(CatalogCalls):
    def monitor(
        self, name: str, *, since: Time | None = None, until: Time | None = None, version: int | None = None
    ) -> MonitorReport:
        """Report on the drift and live quality of the rows that a model name served, by default in the last 7 days.

        A time is a date, a datetime or ISO 8601 text, and is in UTC if it has no zone. Drift is that of `version`, by
        default the one that serves most.
        """
        query = _times(since=since, until=until)
        report = MonitorReport(**self._connection.get(_route(name, "monitor"), version=version, **query))
        warn(report.warnings)
        return report

    def change_monitor(self, name: str, **settings: Any) -> MonitorSettings:
        """Set `log`, `id_column` or `keep_days`. Those that are not given stay as they are."""
        path = _route(name, "monitor")
        # The route replaces them all. They come with a report, which costs nothing for a window with no rows.
        current = self._connection.get(path, until="2000-01-01")
        body = {field: current[field] for field in MonitorSettings.model_fields} | settings
        return MonitorSettings(**self._connection.json(Request("PUT", path, json=body)))

    def add_labels(
        self, name: str, labels: Table | Records, *, served_before: Time | None = None, wait: bool = True
    ) -> LabelUpload:
        """Send the true targets of served rows, each with its id, and wait a few seconds for them to be matched.

        A label belongs to the last row that was served with its id, by now or by `served_before`.
        """
        query = {**_times(served_before=served_before), "wait": None if wait else 0, **read_fields(labels)}
        # By a second try, an id may have been served again.
        request = Request("POST", _route(name, "labels"), query, repeatable=False)
        with carrying(request, labels) as filled:
            upload = LabelUpload(**self._connection.json(filled))
        warn(upload.warnings)
        return upload

    def compare_candidate(
        self, name: str, candidate: str, *, since: Time | None = None, until: Time | None = None
    ) -> CandidateReport:
        """Score a name's logged rows with `candidate`, such as `churn@4`, and compare it with what was served."""
        path, query = _route(name, "monitor", "compare"), _times(since=since, until=until)
        report = CandidateReport(**self._connection.get(path, model=candidate, **query))
        warn(report.warnings)
        return report

    def download_log(self, name: str, path: FilePath, *, since: Time | None = None, until: Time | None = None) -> Path:
        """Save the logged rows, with their times, versions and predictions, as a .parquet file."""
        path = Path(path)
        media_type(path, [".parquet"])
        request = Request("GET", _route(name, "monitor", "rows"), _times(since=since, until=until))
        with replacing(path) as draft:
            self._connection.send(request, draft)
        return path

    def delete_monitor(self, name: str) -> None:
        """Delete a name's counts, logged rows and labels, and put its settings back to the defaults."""
        self._connection.send(Request("DELETE", _route(name, "monitor"), repeatable=False))


def _route(name: str, *segments: str) -> str:
    if "@" in name:
        raise BoostyardError(f"A model's versions are monitored together, so give {name.partition('@')[0]!r} alone.")
    return route("models", name, *segments)


def _times(**times: Time | None) -> dict[str, str | None]:
    return {name: time.isoformat() if isinstance(time, date) else time for name, time in times.items()}
