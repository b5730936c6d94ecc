"""Trying any model on the logged rows, beside what was served."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.core.context import Context
from app.models import service as models
from app.monitoring import labels, log, monitors, quality
from app.monitoring.report import Window
from app.monitoring.schemas import CandidateRead
from app.monitoring.tables import LogFile, Vector
from boostyard.pipeline.jobs.stored import per_row
from boostyard.pipeline.models.training_rows import UnknownTrainingRows, trained_on
from boostyard.pipeline.storage import Storage
from gpu_core import Model
from gpu_core.api.options import read_metric
from gpu_core.api.scoring import scaled_scores
from gpu_core.api.tables import match_names
from gpu_core.errors import InvalidInput, Problem

_BATCH_ROWS = 1 << 16
_CANDIDATE = log.OWN + "candidate"


def compare(context: Context, name: str, reference: str, window: Window) -> CandidateRead:
    version, model = models.load(context, reference)
    with context.database.read() as session:
        monitor = monitors.find(session, name)
        served, labelled = window.served_files(session, monitor), window.files(session, monitor.id, "labelled")
    outputs, warnings = log.outputs_digest(model), list[str]()
    if others := sorted({file.version for file in served if file.outputs != outputs}):
        message = f"The candidate does not predict the same classes or targets as version {others[0]}"
        if len(others) == len({file.version for file in served}):
            raise InvalidInput(Problem(f"{message}, which served these rows.", "model"))
        warnings.append(f"{message}, whose rows are left out.")
    served, labelled = ([file for file in files if file.outputs == outputs] for files in (served, labelled))

    count, difference, changed = 0, 0.0, 0
    for file in served:
        if rows := window.select(log.read(context.storage, file)):
            ours, theirs = _score(model, rows), log.as_numbers(rows[log.RAW])
            count += len(rows)
            difference += float(abs(scaled_scores(model, ours) - scaled_scores(model, theirs)).mean(axis=1).sum())
            if model.classes:  # The logged label has the threshold of the version that gave it.
                changed += pc.sum(pc.not_equal(log.predictions(model, ours), rows[log.PREDICTION])).as_py()

    rows, learned = _new_labelled_rows(context.storage, labelled, window, version.id, model, warnings)
    theirs_judged = labels.judged(model, rows, warnings)
    ours_judged = theirs_judged and replace(theirs_judged, raw=log.as_numbers(rows[_CANDIDATE])[theirs_judged.rows])
    metric = quality.judging_metric(model)
    return CandidateRead(
        model_id=version.id,
        since=window.since,
        until=window.until,
        rows=count,
        mean_difference=difference / count if count else None,
        changed_labels=changed / count if count and model.classes else None,
        labelled_rows=len(ours_judged.rows) if ours_judged else 0,
        training_rows=learned,
        metric=metric,
        larger_is_better=read_metric(metric).larger_is_better if metric else None,
        metrics=ours_judged.metrics() if ours_judged else {},
        served_metrics=theirs_judged.metrics() if theirs_judged else {},
        warnings=list(dict.fromkeys(warnings)),
    )


def _new_labelled_rows(
    storage: Storage, files: Sequence[LogFile], window: Window, model_id: str, model: Model, warnings: list[str]
) -> tuple[pa.Table, int]:
    """The labelled rows that the model did not train on, with its scores, and how many others there are."""
    tables, learned = [], 0
    for rows in filter(None, map(window.select, labels.labelled_rows(storage, files))):
        try:
            seen = trained_on(storage, model_id, rows, same_dataset=False)
        except UnknownTrainingRows as error:
            warnings.append(f"If the candidate trained on any of these rows, the metrics flatter it: {error}.")
        else:
            rows, learned = rows.filter(~seen), learned + int(seen.sum())
        if rows:
            judged = rows.select(labels.columns_to_judge(model, rows.column_names))
            tables.append(judged.append_column(_CANDIDATE, per_row(_score(model, rows))))
    return log.joined(tables) if tables else pa.table({}), learned


def _score(model: Model, rows: pa.Table) -> Vector:
    found = match_names(model.reader.types, rows.column_names)
    if absent := [name for name in model.reader.types if name not in found]:
        raise InvalidInput(
            *(Problem(f"The candidate needs {name!r}, which requests did not send.", "model", name) for name in absent)
        )
    try:
        return np.concatenate(
            [model.score(inputs) for _, inputs in model.reader.batches(log.opened(rows), _BATCH_ROWS, [])]
        )
    except InvalidInput as error:  # Its message quotes logged cells, which the caller may have no right to see.
        columns = ", ".join(sorted({repr(problem.column) for problem in error.problems}))
        raise InvalidInput(Problem(f"The candidate cannot read the logged values of {columns}.", "model")) from None
