"""`train`, the library's entry point: from a user's table and options to a model."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path

from gpu_core.boosting.history import IterationRecord
from gpu_core.boosting.snapshots import Snapshot, SnapshotError
from gpu_core.dataset.roles import Roles, as_target
from gpu_core.errors import DataWarning, InvalidInput, Problem
from gpu_core.objectives.labels import Label
from gpu_core.options.parsing import option_problem
from gpu_core.tables.inference import SettledTypes
from gpu_core.tables.read_options import SettableType
from gpu_core.tables.reading import TypedTable, read_table
from gpu_core.tables.unicode import with_composed_names
from gpu_core.trained_model import Model, load_model
from gpu_core.training.callbacks import Callback, TrainingResult
from gpu_core.training.feature_columns import ReadTable, with_feature_kinds
from gpu_core.training.plan import Plan, plan_training
from gpu_core.training.preset_recipe import Preset
from gpu_core.training.run import run_training


def train(
    table: object,
    target: str | Sequence[str],
    params: Mapping[str, object] | None = None,
    *,
    eval_set: object = None,
    eval_fraction: float = 0.0,
    weight: str | None = None,
    baseline: str | Sequence[str] | None = None,
    time_column: str | None = None,
    id_column: str | None = None,
    positive_label: Label | None = None,
    group_id: str | None = None,
    group_weight: str | None = None,
    pairs: object = None,
    init_model: Model | str | PathLike[str] | None = None,
    preset: Preset = "default",
    snapshot_file: str | PathLike[str] | None = None,
    callbacks: Sequence[Callback] = (),
    read_options: Mapping[str, object] | None = None,
    column_types: Mapping[str, SettableType] | None = None,
) -> TrainingResult:
    """Train on a file, a frame, an Arrow table, an array, a dict of columns or a list of dicts.

    The table is read as an upload is, with any `read_options` and `column_types`. `params` has CatBoost's names.
    Raises `InvalidInput`, naming every problem, before any tree is grown. With `snapshot_file`, progress is saved
    there, and a call with the same data and options carries on from it. `preset="best"` averages several
    models into one, for a lower error in more time.
    """
    baselines = (baseline,) if isinstance(baseline, str) else tuple(baseline or ())
    named = as_target(target), weight, baselines, time_column, id_column, positive_label, group_id, group_weight
    roles, options = Roles(*with_composed_names(named)), with_composed_names(dict(params or {}))
    with _naming_snapshot_file():
        snapshot = Snapshot.load(Path(snapshot_file)) if snapshot_file and Path(snapshot_file).exists() else Snapshot()
    if snapshot.version == 1:  # The run goes on as it began.
        options = {"auto_iterations": False} | options
    init_model = load_model(init_model) if isinstance(init_model, str | PathLike) else init_model
    expected = [name for _, name in roles.columns()] + list(init_model.features if init_model else ())
    earlier = SettledTypes(spellings=init_model.spellings) if init_model else None
    learn = read_table(table, read_options, column_types, earlier, expected)
    held_out = None
    if eval_set is not None:
        held_out = read_table(eval_set, read_options, column_types, learn.settled, expected)
    learn_table, eval_table, options = with_feature_kinds(
        _as_read(learn), _as_read(held_out) if held_out else None, roles, options, init_model
    )
    plan = plan_training(
        learn_table,
        roles,
        options,
        eval_set=eval_table,
        eval_fraction=eval_fraction,
        init_model=init_model,
        pairs=None if pairs is None else read_table(pairs).table,
        preset=preset,
    )
    if snapshot_file is not None:
        result = _run_with_file(plan, callbacks, snapshot, Path(snapshot_file))
    elif (params or {}).get("snapshot_interval") is not None:
        raise InvalidInput(option_problem("snapshot_interval", "snapshot_interval needs a snapshot_file to write to."))
    else:
        result = run_training(plan, callbacks)
    messages = (
        *learn.inferred.warnings,
        *(held_out.inferred.warnings if held_out else ()),
        *plan.warnings,
        *result.warnings,
    )
    for message in messages:
        warnings.warn(message, DataWarning, stacklevel=2)
    return replace(result, model=replace(result.model, spellings=learn.inferred.spellings), warnings=messages)


def _as_read(typed: TypedTable) -> ReadTable:
    return ReadTable(typed.table, typed.inferred.texts, typed.inferred.spellings.yes_no_columns)


def _run_with_file(plan: Plan, callbacks: Sequence[Callback], snapshot: Snapshot, path: Path) -> TrainingResult:
    file = _SnapshotFile(snapshot, path, plan.options.snapshot_interval)
    with _naming_snapshot_file():
        result = run_training(plan, [file, *callbacks], snapshot=snapshot, fits=file.fits)
    file.save()
    return result


@contextmanager
def _naming_snapshot_file() -> Iterator[None]:
    try:
        yield
    except SnapshotError as error:
        raise InvalidInput(
            Problem(f"{error} Remove it to start again, or add to a model with init_model.", field="snapshot_file")
        ) from error


class _FitFolder:
    """A `FitStore` in a folder beside the snapshot file."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def reading(self, key: str) -> AbstractContextManager[Path]:
        return nullcontext(self._folder / key)

    def write(self, key: str, fill: Callable[[Path], None]) -> None:
        self._folder.mkdir(exist_ok=True)
        fill(partial := self._folder / f"{key}.partial")
        partial.replace(self._folder / key)


class _SnapshotFile(Callback):
    """Saves a snapshot to a file every `interval` seconds."""

    def __init__(self, snapshot: Snapshot, path: Path, interval: float) -> None:
        self._snapshot = snapshot
        self.fits = _FitFolder(path.with_name(f"{path.name}.embeddings"))
        self._path = path
        self._interval = interval
        self._saved_at = time.monotonic()

    def after_iteration(self, record: IterationRecord) -> None:
        if time.monotonic() - self._saved_at >= self._interval:
            self.save()

    def save(self) -> None:
        partial = self._path.with_name(f"{self._path.name}.partial")
        self._snapshot.save(partial)
        partial.replace(self._path)
        self._saved_at = time.monotonic()
