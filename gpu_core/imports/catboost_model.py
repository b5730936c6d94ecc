"""Importing a CatBoost model: its columns, loss and classes, and what is refused."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gpu_core.errors import InvalidInput, Problem
from gpu_core.imports.catboost_json import CatBoostModel, FloatFeature, damaged, read_document
from gpu_core.imports.catboost_stage import read_stage
from gpu_core.model.calibration import Calibration
from gpu_core.model.ensemble import UNNAMED_TARGET, Ensemble
from gpu_core.model.file_reader import decode_model
from gpu_core.model.file_writer import encode_model
from gpu_core.objectives.descriptions import name_in, write_description
from gpu_core.objectives.labels import Label, Labels, label_text
from gpu_core.objectives.loss import CLASSIFYING, SEVERAL_TARGETS, Output
from gpu_core.objectives.losses import LOSSES
from gpu_core.tables.rows import InputColumn

# Boostyard does not train with these, but it knows what their scores stand for.
_OTHER_LOSSES: Mapping[str, Output] = {
    "YetiRankPairwise": "rank",
    "LambdaMart": "rank",
    "StochasticRank": "rank",
    "StochasticFilter": "rank",
    "QueryCrossEntropy": "rank",
    "Focal": "binary",
}
_LABEL_TYPES: Mapping[str, Callable[[Any], Label]] = {"Integer": int, "Float": float, "String": str, "Boolean": bool}


def import_catboost(path: Path, target: str | Sequence[str] | None, group_id: str | None) -> Ensemble:
    """Read a CatBoost model, as JSON or `.cbm`. The file names neither its `target` nor its `group_id` column."""
    try:
        model = read_document(path)
        _refuse_estimated_features(model)
        # Reading it back checks every index and shape.
        return decode_model(encode_model(_ensemble(model, target, group_id)))
    except InvalidInput:
        raise
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise damaged(f"its parts do not fit together ({type(error).__name__}: {error!s:.200})") from error


def _ensemble(model: CatBoostModel, target: str | Sequence[str] | None, group_id: str | None) -> Ensemble:
    loss, output = _loss(model.model_info)
    _refuse_merged_tables(model, output)
    stage, info = read_stage(model), model.features_info
    features = sorted([*info.float_features, *info.categorical_features], key=lambda each: each.flat_feature_index)
    names = tuple(feature.name for feature in features)
    classes = _classes(model.model_info, len(stage.bias)) if output in CLASSIFYING else None
    params, calibration = _options(model.model_info, classes, output)
    return Ensemble(
        stages=(stage,),
        columns=tuple(
            InputColumn(each.name, "numeric" if isinstance(each, FloatFeature) else "categorical") for each in features
        ),
        loss=loss,
        output=output,
        labels=None if classes is None else Labels(classes),
        target=_target(target, len(stage.bias) if output in SEVERAL_TARGETS else 1, names),
        baseline=(),
        params={"loss_function": loss, **params},
        history={},
        metrics={},
        group_id=group_id,
        column_order=names,
        calibration=calibration,
    )


def _refuse_estimated_features(model: CatBoostModel) -> None:
    info = model.features_info
    problems = [
        Problem(f"CatBoost's {kind} feature {each.name!r} cannot be imported. Train the model here.", column=each.name)
        for kind, features in (("text", info.text_features), ("embedding", info.embedding_features))
        for each in features
    ]
    if problems:
        raise InvalidInput(*problems)


def _refuse_merged_tables(model: CatBoostModel, output: Output) -> None:
    """CatBoost's JSON has one table for a combination and a CTR type, even where the model has several."""
    if cause := _cause_of_merged_tables(model, output):
        message = f"A model with {cause} cannot be imported, because CatBoost's JSON keeps only some of their tables."
        raise InvalidInput(Problem(message))


def _cause_of_merged_tables(model: CatBoostModel, output: Output) -> str | None:
    ctrs, options = model.features_info.ctrs, model.model_info.get("params", {}).get("cat_feature_params", {})
    used = {ctr.ctr_type for ctr in ctrs}
    if options and output in SEVERAL_TARGETS and used - {"Counter", "FeatureFreq"}:
        return "CTRs of several targets"
    lists = [options.get("simple_ctrs", ()), options.get("combinations_ctrs", ())]
    for descriptions in (*lists, *options.get("per_feature_ctrs", {}).values()):
        seen: dict[str, object] = {}
        for each in descriptions:
            kind, borders = each["ctr_type"], each.get("target_binarization")
            if kind in used and seen.setdefault(kind, borders) != borders:
                return f"{kind} CTRs of two TargetBorderCount or TargetBorderType"
    if len({ctr.model_dump_json(exclude={"borders"}) for ctr in ctrs}) < len(ctrs):
        return "the same CTR twice, as from sum_models with KeepAllTables,"
    return None


def _loss(info: Mapping[str, Any]) -> tuple[str, Output]:
    # A model from `sum_models` has its loss apart, as text.
    stated = (
        json.loads(info["loss_function"]) if "loss_function" in info else info.get("params", {}).get("loss_function")
    )
    if not stated:
        raise InvalidInput(Problem("The CatBoost model does not name its loss, so its scores have no known meaning."))
    parameters = {key: value for key, value in stated.get("params", {}).items() if not key.startswith("__")}
    loss = write_description(stated["type"], parameters)
    outputs = {name: each.output for name, each in LOSSES.items()} | dict(_OTHER_LOSSES)
    if name_in(loss) not in outputs:
        message = f"A model with the loss {name_in(loss)!r:.100} cannot be imported. These can: {', '.join(outputs)}."
        raise InvalidInput(Problem(message))
    return loss, outputs[name_in(loss)]


def _class_positions(info: Mapping[str, Any], count: int) -> list[int]:
    """Where each class that has a score stands among all the declared ones, some of which may have had no rows."""
    return [int(each) for each in info.get("class_params", {}).get("class_to_label", range(count))]


def _classes(info: Mapping[str, Any], dimensions: int) -> tuple[Label, ...]:
    if "multiclass_params" in info and "class_params" not in info:
        raise InvalidInput(Problem("This model has its classes in an old CatBoost's form, `multiclass_params`."))
    stated, positions = info.get("class_params", {}), _class_positions(info, max(dimensions, 2))
    if not (names := stated.get("class_names")):
        return tuple(positions)
    return tuple(_LABEL_TYPES[stated["class_label_type"]](names[position]) for position in positions)


def _options(
    info: Mapping[str, Any], classes: tuple[Label, ...] | None, output: Output
) -> tuple[dict[str, Any], Calibration]:
    """The options that bear on predictions, which are class weights and a threshold, and the calibration for them."""
    params, factors, threshold = dict[str, Any](), list[float](), None
    weights = info.get("params", {}).get("data_processing_options", {}).get("class_weights")
    if classes and weights and len(set(weights)) > 1 and min(weights) > 0:
        weights = [float(weights[position]) for position in _class_positions(info, len(classes))]
        params["class_weights"] = dict(zip(map(label_text, classes), weights, strict=True))
        factors = [1 / weight for weight in weights] if output != "one_vs_all" else []
    if output == "binary" and "binclass_probability_threshold" in info:
        threshold = params["threshold"] = float(info["binclass_probability_threshold"])
    return params, Calibration(threshold=threshold, class_factors=tuple(factors))


def _target(given: str | Sequence[str] | None, count: int, features: Sequence[str]) -> str | tuple[str, ...]:
    if not given:
        return UNNAMED_TARGET if count == 1 else tuple(f"target_{number}" for number in range(count))
    names = (given,) if isinstance(given, str) else tuple(given)
    if len(names) != count or len(set(names)) != count:
        raise InvalidInput(Problem(f"The model needs {count} distinct target names, not {list(names)}.", "target"))
    if taken := [name for name in names if name in features]:
        raise InvalidInput(Problem(f"{taken[0]!r} is one of the model's features, so it is not its target.", "target"))
    return names[0] if count == 1 else names
