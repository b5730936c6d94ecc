"""A study's result, for people."""

import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from boostyard.cli.terminal import listed, number, print_table, say

if TYPE_CHECKING:
    from boostyard.client import Client, Study

_TOP_TRIALS = 5


def show(client: "Client", study: "Study") -> None:
    """Of a study that has ended, with whatever its jobs gave. Its warnings name those that failed."""
    title = "Cross-validation" if study.kind == "cross_validation" else study.kind.replace("_", " ").capitalize()
    direction = "higher" if study.larger_is_better else "lower"
    say(f"{title} of {listed(study.target)} ({study.id}), by {study.metric}; {direction} is better", bold=True)
    if study.result and (show_kind := _KINDS.get(study.kind)):
        say()
        show_kind(study, study.result)
    if study.model_id:
        say(_about_model(client, study.model_id))


def _about_model(client: "Client", model_id: str) -> str:
    from boostyard.client import BoostyardError

    try:
        details = client.model(model_id).details
    except BoostyardError as error:
        if error.status != 404:
            raise
        return "Its model has been deleted."
    return f"The model is {details.name}@{details.version} ({details.id})."


def _cross_validation(study: "Study", result: Mapping[str, Any]) -> None:
    rows = ([job.number, job.status, number(job.score), job.tree_count] for job in study.jobs or ())
    print_table(["FOLD", "STATUS", "BEST SCORE", "TREES"], rows)
    if result["mean"] is not None:
        spread = "" if result["std"] is None else f" ± {result['std']:.2g}"
        say()
        say(f"Mean: {number(result['mean'])}{spread} at {result['best_tree_count']:,} trees, the best count.")
        say(f"Splitting: {result['splitting']}.")
    if study.status == "succeeded":
        say(f"`boostyard studies predictions {study.id} -o FILE` saves the out-of-fold predictions.")


def _tuning(study: "Study", result: Mapping[str, Any]) -> None:
    trials = [job for job in study.jobs or () if job.role == "trial"]
    scored = [job for job in trials if job.score is not None and not job.pruned]
    scored.sort(key=lambda job: job.score or 0.0, reverse=study.larger_is_better)
    shown = [job for rank, job in enumerate(scored) if rank < _TOP_TRIALS or job.number in (0, result["best_trial"])]
    rows = ([job.number, number(job.score), job.tree_count, _in_brief(job.params) or "as given"] for job in shown)
    print_table(["TRIAL", "VALIDATION", "TREES", "OPTIONS"], rows)
    say()
    say(f"Trials: {len(trials):,}, of which {sum(job.pruned for job in trials):,} pruned.")
    if result["best_trial"] is not None:
        flags = " ".join(f"-p {shlex.quote(f'{name}={value}')}" for name, value in result["best_params"].items())
        say(f"The best is trial {result['best_trial']}: {flags or 'the options as given'}")
    if result["test_score"] is not None:
        say(f"Refitted, it scores {number(result['test_score'])} on rows that the search never used.")


def _in_brief(params: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={f'{value:.3g}' if isinstance(value, float) else value}" for name, value in params.items())


def _feature_evaluation(study: "Study", result: Mapping[str, Any]) -> None:
    rows = (
        [
            each["name"],
            each["verdict"],
            None if each["change"] is None else f"{each['change']:+.3g}",
            None if each["low"] is None else f"{each['low']:+.3g} to {each['high']:+.3g}",
            listed(each["columns"]),
        ]
        for each in result["feature_sets"]
    )
    print_table(["SET", "VERDICT", "CHANGE", "95% INTERVAL", "COLUMNS"], rows)
    if result["baseline_score"] is not None:
        say()
        say(f"The baseline, which has none of these columns, scores {number(result['baseline_score'])}.")


_KINDS = {"cross_validation": _cross_validation, "tuning": _tuning, "feature_evaluation": _feature_evaluation}
