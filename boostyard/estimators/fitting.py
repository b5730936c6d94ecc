"""Training on pools: the one call that the estimators make to `gpu_core.train`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostyard.estimators.inputs import as_table, named_columns
from boostyard.estimators.pool import Pool
from boostyard.estimators.roles import RoleColumns, checked_target, pairs_table
from boostyard.estimators.tasks import Task
from boostyard.estimators.verbosity import VERBOSITY_OPTIONS, printers
from gpu_core import Callback, Model, train
from gpu_core.api.options import SYNONYMS
from gpu_core.api.tables import SettledTypes, read_table


def merged_options(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set. A later layer's replace an earlier one's, under whichever name each gave them."""
    merged: dict[str, Any] = {}
    for layer in layers:
        given = {name: value for name, value in layer.items() if value is not None}
        replaced = set(map(_meaning, given))
        merged = {name: value for name, value in merged.items() if _meaning(name) not in replaced} | given
    return merged


def loss_in(options: Mapping[str, Any]) -> Any:
    return options.get("loss_function") or options.get("objective")


def fit_model(
    learn: Pool,
    eval_sets: Sequence[Pool],
    options: Mapping[str, Any],
    init_model: Model | None,
    *,
    label_type: type | None,
    choose_task: Callable[[NDArray[Any], Any], Task],
    owner: str,
) -> Model:
    """Train a model. As in CatBoost, the last of the eval sets stops training and picks the best iteration."""
    params = {name: value for name, value in options.items() if name not in VERBOSITY_OPTIONS}
    eval_fraction, preset = params.pop("eval_fraction", 0.0), params.pop("preset", "default")
    callbacks = [*printers(options), *_checked_callbacks(params.pop("callbacks", ()))]
    snapshot_file = _pop_snapshot_file(params)
    if preset == "best" and len(eval_sets) > 1:
        raise ValueError("preset='best' takes one eval set. Score the others with eval_metrics.")
    if learn.label is None and learn.pairs is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")

    named = named_columns(params)
    earlier = SettledTypes(spellings=init_model.spellings) if init_model else None
    read = read_table(as_table(learn.data, None, named, owner), earlier=earlier)
    features = read.table.column_names
    labels = np.zeros(len(read.table)) if learn.label is None else checked_target(learn.label, label_type)
    added = RoleColumns(features, labels, [learn, *eval_sets])
    table, held_out = replace(read, table=added.appended(read.table, labels, learn)), None
    if eval_sets:
        last = eval_sets[-1]
        held_out = read_table(as_table(last.data, features, named, owner), earlier=read.settled)
        held_out = replace(held_out, table=added.appended(held_out.table, checked_target(last.label, label_type), last))

    task = choose_task(labels, loss_in(params) or (None if learn.pairs is None else "PairLogit"))
    model = train(
        table,
        added.targets,
        params | {"loss_function": task.loss},
        eval_set=held_out,
        eval_fraction=eval_fraction,
        **added.roles,
        baseline=added.baseline,
        pairs=pairs_table(learn),
        positive_label=None if init_model else task.positive_label,
        init_model=init_model,
        preset=preset,
        snapshot_file=snapshot_file,
        callbacks=callbacks,
    ).model
    if not added.baseline:
        return model
    # As in CatBoost, the baseline stays with the pool, and is no column of X.
    order = tuple(name for name in model.column_order if name not in added.baseline)
    return replace(model, baseline=(), column_order=order)


def _meaning(name: str) -> str:
    return "verbose" if name in VERBOSITY_OPTIONS else SYNONYMS.get(name, name)


def _checked_callbacks(callbacks: Sequence[object]) -> list[Callback]:
    ours = [callback for callback in callbacks if isinstance(callback, Callback)]
    if len(ours) < len(callbacks):
        raise ValueError(
            "Each of the callbacks must be a gpu_core.Callback, whose after_iteration returns True to stop."
        )
    return ours


def _pop_snapshot_file(params: dict[str, Any]) -> Path | None:
    """Take out the options that place a snapshot, if `save_snapshot` asks for one, and make its folder."""
    if not params.pop("save_snapshot", False):
        return None
    path = Path(params.pop("train_dir", "."), params.pop("snapshot_file", "boostyard.snapshot"))
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
