"""Finding the features that per-feature options speak of, and checking that they can take effect there."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

from gpu_core.data.table import ESTIMATED_KINDS, InputColumn
from gpu_core.errors import Problem
from gpu_core.options.parsing import option_problem
from gpu_core.options.per_feature import Reference, read_directions, read_feature_weights, read_quantization
from gpu_core.options.schema import Options
from gpu_core.spelling import suggest

V = TypeVar("V")


def name_feature_options(
    options: Options, positions: Sequence[str], columns: Sequence[InputColumn], problems: list[Problem]
) -> dict[str, Any]:
    """The per-feature options with each feature by its name, less the values that change nothing.

    `positions` lists what an index counts over, which includes ignored columns. Faults are added to `problems`.
    """
    kinds = {column.name: column.kind for column in columns}

    def named(option: str, pairs: Sequence[tuple[Reference, V]], neutral: V, allowed: Sequence[str]) -> dict[str, V]:
        found: dict[str, V] = {}
        for reference, value in pairs:
            name = _find(reference, positions)
            if name is None:
                fault = _unknown(reference, positions)
            elif name in found:
                fault = f"names {name!r} twice."
            elif value != neutral and kinds.get(name) not in allowed:
                fault = f"is for {' or '.join(allowed)} features, but {name!r} is {kinds.get(name, 'ignored')}."
            else:
                found[name] = value
                continue
            problems.append(option_problem(option, f"{option} {fault}"))
        return {name: found[name] for name in sorted(found) if found[name] != neutral}

    directions = named("monotone_constraints", read_directions(options.monotone_constraints or ()), 0, ["numeric"])
    any_kind = ["numeric", "categorical", "datetime", *ESTIMATED_KINDS]
    weights = named("feature_weights", read_feature_weights(options.feature_weights or ()), 1.0, any_kind)
    if kinds and all(weights.get(name) == 0 for name in kinds):
        problems.append(option_problem("feature_weights", "feature_weights are all 0, which leaves nothing to split."))
    texts = [(_feature_in(text), text[len(_feature_in(text)) :]) for text in options.per_float_feature_quantization]
    own = named("per_float_feature_quantization", texts, "", ["numeric", "datetime"])
    return {
        "monotone_constraints": directions or None,
        "feature_weights": weights or None,
        "per_float_feature_quantization": tuple(name + parameters for name, parameters in own.items()),
    }


def monotone_problems(
    options: Options, loss: str, dimensions: int, earlier: Mapping[str, Any] | None
) -> Iterator[Problem]:
    """`options` have their features by name. `earlier` are the params of a model that training continues from."""
    directions = dict(read_directions(options.monotone_constraints or ()))
    if directions and dimensions > 1:
        message = f"monotone_constraints needs one score for each row, but {loss} has {dimensions}."
        yield option_problem("monotone_constraints", message)
    if directions and loss.startswith("PairLogitPairwise"):
        message = f"monotone_constraints cannot hold with {loss}, which solves for all leaves at once. Use PairLogit."
        yield option_problem("monotone_constraints", message)
    for name, direction in directions.items():
        if earlier is not None and earlier.get("monotone_constraints", {}).get(name) != direction:
            message = f"monotone_constraints could not hold for {name!r}: init_model was trained without it."
            yield option_problem("monotone_constraints", message)


def forbidding_nan(options: Options, columns: Sequence[InputColumn]) -> list[InputColumn]:
    own = dict(map(read_quantization, options.per_float_feature_quantization))
    columns = [each for each in columns if each.kind not in ESTIMATED_KINDS]
    return [each for each in columns if own.get(each.name, {}).get("nan_mode", options.nan_mode) == "Forbidden"]


def _feature_in(quantization: str) -> str:
    return read_quantization(quantization)[0]


def _find(reference: Reference, positions: Sequence[str]) -> str | None:
    if isinstance(reference, str) and reference in positions:
        return reference
    is_index = str(reference).isdecimal() and len(str(reference)) < 10 and int(reference) < len(positions)
    return positions[int(reference)] if is_index else None


def _unknown(reference: Reference, positions: Sequence[str]) -> str:
    if isinstance(reference, int):
        return f"lists more values than there are features, which is {len(positions)}."
    if reference.isdecimal():
        return f"has the index {reference:.20}, but there are {len(positions)} features, counted from 0."
    return f"names {reference!r}, which is not a feature.{suggest(reference, positions)}"
