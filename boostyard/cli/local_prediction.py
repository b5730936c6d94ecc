"""Scoring with no server, a piece of the file at a time, through the service's own readers and writers."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.row_numbers import numbering_rows_after
from app.models.answers import Attribution, Prediction
from app.models.file_batches import FileBatches
from app.models.inputs import read_inputs
from app.models.outputs import WRITERS
from boostyard.cli.workspace import naming, workspace
from gpu_core import Model, load_model
from gpu_core.data.table import ColumnKind
from gpu_core.model.drift import DriftCheck
from gpu_core.tables.columns.numbers import has_leading_zero, read_plain_numbers, spell_as_numbers
from gpu_core.tables.options import ReadOptions

_ROWS_AT_ONCE = 1 << 16


def score_here(
    model_file: Path,
    data: Path,
    output: Path,
    media_type: str,
    keep: Sequence[str],
    *,
    raw: bool,
    explain: bool,
    reading: ReadOptions | None = None,
) -> list[str]:
    """Write the predictions or their explanations, and give the warnings."""
    with workspace() as storage, output.open("wb") as file, ExitStack() as cleanup:
        with naming(model_file):
            model = load_model(model_file)
        writer, trained_on, drift = WRITERS[media_type](file, cleanup), _trained_on(model), DriftCheck(model)
        files, rows_before = FileBatches(model, storage.scratch, _ROWS_AT_ONCE), 0
        with naming(data):
            for batch in files.read(data, reading or ReadOptions()):
                with numbering_rows_after(rows_before):
                    table = read_inputs(model, trained_on, batch)
                    answer = Attribution(model, table) if explain else Prediction(model, table, with_raw=raw)
                    writer.add({name: batch.copy(name) for name in keep}, answer)
                drift.add(table)
                rows_before += table.num_rows
        return writer.finish(str(model_file), files.warnings + drift.warnings())


def _trained_on(model: Model) -> dict[str, ColumnKind]:
    """The file does not say which categories `cat_features` made of numbers, but their levels do.

    In those columns `2.50` is the level 2.5, and `NA` is missing, as they were in training.
    """
    kinds = {column.name: column.kind for column in model.columns}
    for feature in model.stages[-1].space.categorical:
        levels = feature.levels.texts.cast(pa.string())
        levels = levels.filter(pc.not_equal(levels, ""))
        are_numbers = read_plain_numbers(levels) is not None and not has_leading_zero(levels)
        are_truths = set(levels[:3].to_pylist()) <= {"true", "false"}
        if (are_numbers or are_truths) and spell_as_numbers(levels, ".").equals(levels):
            kinds[feature.column] = "numeric"
    return kinds
