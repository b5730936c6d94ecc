"""Printing what `boostyard monitor` finds, with what to act on first."""

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING

from boostyard.cli.terminal import number, print_table, relative, say

if TYPE_CHECKING:
    from boostyard.client import CandidateReport, MonitorReport, MonitorSettings


def print_report(report: "MonitorReport") -> None:
    for line in _alarms(report) or [f"{report.name} has no alarm on."]:
        say(line, bold=True)
    say()
    if report.rows:
        _print_drift(report)
        say()
        _print_quality(report)
        say()
    _print_traffic(report)
    say(settings_in_words(report))


def print_candidate(report: "CandidateReport") -> None:
    if report.metrics:
        say(f"On {report.labelled_rows:,} labelled rows:")
        _print_metrics({"CANDIDATE": report.metrics, "SERVED": report.served_metrics})
    else:
        say("There are no labelled rows to judge it on.")
    if report.training_rows:
        say(f"It trained on {report.training_rows:,} labelled rows, which are left out.")
    if report.rows:
        say(f"On all {report.rows:,} logged rows, it differs by {number(report.mean_difference)} on average.")
    if report.changed_labels is not None:
        say(f"It gives {report.changed_labels:.1%} of them another label.")


def settings_in_words(settings: "MonitorSettings") -> str:
    ids = f"labels match by {settings.id_column!r}" if settings.id_column else "there is no id column for labels"
    return f"The log is {'on' if settings.log else 'off'}, {ids}, and traffic is kept for {settings.keep_days} days."


def _alarms(report: "MonitorReport") -> list[str]:
    lines = []
    if worse := report.degradation:
        lines.append(
            f"Quality of {report.name}@{worse.version} degraded {relative(worse.since)}: {worse.metric} is "
            f"{number(worse.value)} on {worse.labelled_rows:,} labelled rows, and was {number(worse.holdout)} on the "
            "holdout."
        )
    if drift := report.drift:
        lines.append(f"Traffic of {report.name}@{drift.version} began to drift {relative(drift.since)}:")
        lines += [f"  {reason}" for reason in drift.reasons]
        if report.version not in (None, drift.version):
            lines.append(f"  Give --version {drift.version} to see that version's columns below.")
    return lines


def _print_drift(report: "MonitorReport") -> None:
    drifted = [column for column in report.columns if column.drifted]
    if not report.columns:
        say(f"Version {report.version} has no rows to judge in this window.")
        return
    count = f"{len(drifted) or 'none'} of {len(report.columns)}"
    say(f"In the rows that version {report.version} served in this window, {count} columns drifted.")
    if drifted:
        print_table(
            ("COLUMN", "IMPACT", "CHANGE"), ((each.name, f"{each.impact:.2f}", each.reason) for each in drifted)
        )
    if score := report.score:
        training = "" if score.training_mean is None else f", and was {number(score.training_mean)} in training"
        say(score.reason or f"The mean {score.output} is {number(score.mean)}{training}.")


def _print_quality(report: "MonitorReport") -> None:
    _print_metrics({"LIVE": report.metrics, "ESTIMATED": report.estimated_metrics, "HOLDOUT": report.holdout_metrics})
    if report.estimated_metrics:
        say("ESTIMATED is what the model's own probabilities imply. Only labels can show that they are wrong.")
    if len(report.versions) > 1:
        if report.metrics:
            say(f"LIVE is of all versions together, and the rest is of version {report.version}.")
        say()
        metric = report.metric or "METRIC"
        rows = (
            (
                each.version,
                f"{each.rows:,}",
                f"{each.labelled_rows:,}",
                number(each.metrics.get(metric)),
                number(each.holdout_metrics.get(metric)),
            )
            for each in report.versions
        )
        print_table(("VERSION", "ROWS", "LABELLED", f"LIVE {metric}", "HOLDOUT"), rows)


def _print_traffic(report: "MonitorReport") -> None:
    say(
        f"From {_time(report.since)} to {_time(report.until)} UTC: {report.rows:,} rows served, "
        f"{report.logged_rows:,} logged and {report.labelled_rows:,} labelled."
    )
    if report.lost_rows:
        say(f"{report.lost_rows:,} rows could not be counted or logged.")
    if report.unmatched_labels:
        say(f"{report.unmatched_labels:,} labels found no row.")
    if not report.rows and report.last_served_at:
        say(f"The latest row was served at {_time(report.last_served_at)}. --since and --until move the window.")
    elif not report.labelled_rows and report.last_labelled_at:
        say(f"The latest labelled row was served at {_time(report.last_labelled_at)}. --since moves the window.")


def _print_metrics(columns: Mapping[str, Mapping[str, float | None]]) -> None:
    """Print a row for each metric, and those of the columns that have any."""
    columns = {title: metrics for title, metrics in columns.items() if metrics}
    names = dict.fromkeys(name for metrics in columns.values() for name in metrics)
    if names:
        rows = ([name, *(number(metrics.get(name)) for metrics in columns.values())] for name in names)
        print_table(["METRIC", *columns], rows)


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}"
