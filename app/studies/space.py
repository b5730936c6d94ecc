"""The options that tuning searches: a space that suits the job, or the user's own once it is checked."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from app.core.context import Context
from app.core.versions import resolve
from app.datasets.tables import Dataset
from app.jobs.schemas import DryRun
from app.studies.base import given_options
from app.studies.request import Range
from boostyard.pipeline.jobs.request import JobCreate, option_problems
from gpu_core.api.options import SYNONYMS, Options
from gpu_core.errors import InvalidInput, Problem
from gpu_core.suggestions import suggest

Space = dict[str, dict[str, Any]]  # as a request writes it, with whole bounds only where the option takes no others
Refusals = Callable[[dict[str, Any]], list[Problem]]  # of the job with these options

_WIDE = 30  # features
_LEVELS = 2  # of depth, each way
# They change the rows that a score is taken on or what it means, so that trials could not be compared.
_FIXED = {
    *("loss_function", "eval_metric", "class_weights", "auto_class_weights", "scale_pos_weight", "use_best_model"),
    *("has_time", "random_seed", "ignored_features", "cat_features", "text_features", "embedding_features"),
}
_SAME_MODEL = {
    *("custom_metric", "metric_period", "task_type", "thread_count", "data_partition", "used_ram_limit"),
    *("gpu_ram_part", "gpu_cat_features_storage", "snapshot_interval", "detailed_profile"),
}


def default_space(context: Context, job: JobCreate, outline: DryRun, refusals: Refusals) -> Space:
    """A search space that is centred on the job's own options, without the settings that cost many times as much."""
    resolved = outline.resolved_params
    depth, steps = resolved["depth"], len(resolved.get("deepen_after", ()))
    space: Space = {
        "learning_rate": _around(resolved["learning_rate"], 2),
        # Trees that deepen keep their schedule, so they start and end so many levels higher or lower.
        "depth": {"low": max(depth - _LEVELS, steps + 1), "high": depth + _LEVELS},
        "l2_leaf_reg": _around(resolved["l2_leaf_reg"] or 3.0, 5),
        "random_strength": _around(resolved.get("random_strength") or 1.0, 5),
    }
    if refusals({"depth": depth + _LEVELS}):
        space["depth"]["high"] = depth
    if resolved.get("cat_features") or _categorical_columns(context, outline) & {*outline.features}:
        if not refusals({"one_hot_max_size": 16}):
            space["one_hot_max_size"] = {"choices": sorted({2, 16, resolved["one_hot_max_size"]})}
        space["model_size_reg"] = {"choices": sorted({0.0, 0.5, resolved["model_size_reg"]})}
    if len(outline.features) >= _WIDE:
        space["rsm"] = {"low": 0.2, "high": 1.0, "log": True}
    if resolved.get("leaf_estimation_iterations") == 1:
        space["leaf_estimation_iterations"] = {"choices": [1, 3]}
    if not (space := {name: space[name] for name in space if name in resolved and name not in given_options(job)}):
        raise InvalidInput(Problem("`job.params` sets every option of the default space. Give a `space`.", "space"))
    return space


def _around(value: float, factor: float) -> dict[str, Any]:
    return {"low": float(f"{value / factor:.3g}"), "high": float(f"{value * factor:.3g}"), "log": True}


def _categorical_columns(context: Context, outline: DryRun) -> set[str]:
    with context.database.read() as session:
        columns = resolve(session, Dataset, outline.dataset_id).columns
    return {column["name"] for column in columns if column["type"] == "categorical" and not column.get("is_yes_no")}


def checked_space(given: Mapping[str, Range], job: JobCreate, refusals: Refusals) -> Space:
    space: Space = {}
    problems = []
    for spelling, values in given.items():
        name = SYNONYMS.get(spelling, spelling)
        if message := _name_fault(name, job, space) or _range_fault(name, values):
            problems.append(Problem(message, f"space.{spelling}"))
        else:
            space[name] = _written(name, values)
    if problems := problems or list(_unusable(space, refusals)):
        raise InvalidInput(*problems)
    return space


def _name_fault(name: str, job: JobCreate, space: Space) -> str | None:
    if name not in Options.model_fields:
        return f"There is no option {name!r} to search.{suggest(name, Options.model_fields)}"
    if name in _FIXED:
        return f"{name} cannot be searched: it changes the eval rows or what their score means."
    if name in _SAME_MODEL:
        return f"{name} cannot be searched: it does not change the model. Set it in `job.params`."
    if name in given_options(job):
        return f"{name} is both in `space` and in `job.params`. Keep one of them."
    return f"{name} is in `space` twice, under two of its names." if name in space else None


def _range_fault(name: str, values: Range) -> str | None:
    low, high = values.low, values.high
    if values.choices and low is None and high is None and not values.log:
        extremes = values.choices
    elif values.choices or low is None or high is None:
        return f"Give {name} either `low` and `high`, perhaps with `log`, or `choices`."
    elif low >= high:
        return f"For {name}, `low` must be below `high`."
    elif values.log and low <= 0:
        return f"For {name}, `log` needs a `low` above 0."
    else:
        extremes = [low, high]
    return next((problem.message for value in extremes for problem in option_problems({name: value})), None)


def _written(name: str, values: Range) -> dict[str, Any]:
    if values.low is None or values.high is None:
        return {"choices": list(dict.fromkeys(values.choices or ()))}
    fraction = values.low + min((values.high - values.low) / 3, 0.5)
    number = int if option_problems({name: fraction}) else float
    return {"low": number(values.low), "high": number(values.high), "log": values.log}


def _unusable(space: Space, refusals: Refusals) -> Iterator[Problem]:
    """Values that the job refuses, alone and beside each choice of another option."""
    for name, values in space.items():
        others = [{other: choice} for other in space if other != name for choice in space[other].get("choices", ())]
        for value in values.get("choices") or [values["high"]]:
            if (found := refusals({name: value})) and all(refusals({name: value} | other) for other in others):
                yield Problem(f"With {name}={value!r}: {found[0].message}", f"space.{name}")
                break
