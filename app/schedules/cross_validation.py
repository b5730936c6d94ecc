"""What a small model, fitted to one batch alone, can make of its labels.

The fitting runs in a process of its own, so that it takes no time from the predictions of the process that asks.
"""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pyarrow as pa

from app.core.processes import start_module
from app.schedules.intervals import Floats
from app.schedules.label_checks import ranks
from gpu_core import Model, train
from gpu_core.errors import DataWarning

_FOLDS = 3
_PARAMS = {"iterations": 150, "learning_rate": 0.08, "depth": 4, "thread_count": 1, "task_type": "CPU"}


def cross_validated(model: Model, features: pa.Table, labels: Floats) -> Floats:
    """Scores for the labels, [rows, outputs], each made without its row. The columns are read as `model` reads them."""
    with start_module(__name__, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        kinds = {column.name: column.kind for column in model.columns}
        reply, _ = process.communicate(pickle.dumps((features, kinds, labels)))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    scores: Floats = pickle.loads(reply)
    return scores


def fit_folds(features: pa.Table, kinds: dict[str, str], labels: Floats) -> Floats:
    """Each fold is scored by a model of the others. It learns the labels' ranks, which serves for every loss."""
    names = {name: f"feature {position}" for position, name in enumerate(features.column_names)}
    targets = {f"label {output}": column for output, column in enumerate(ranks(labels).T)}
    table = pa.table({names[name]: features.column(name) for name in names} | targets)
    options = {"categorical": "cat_features", "text": "text_features"}
    params = _PARAMS | {option: [names[n] for n in names if kinds.get(n) == kind] for kind, option in options.items()}
    target = list(targets) if len(targets) > 1 else next(iter(targets))
    params["loss_function"] = "MultiRMSE" if len(targets) > 1 else "RMSE"
    folds = np.random.default_rng(0).permutation(len(labels)) % _FOLDS
    scores = np.zeros(labels.shape)
    for fold in range(_FOLDS):
        held = folds == fold
        if np.ptp(labels[~held], axis=0).any():
            raw = train(table.filter(~held), target, params).model.predict_raw(table.filter(held))
            scores[held] = ranks(raw.reshape(len(raw), -1))
    return scores


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)
    pickle.dump(fit_folds(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
