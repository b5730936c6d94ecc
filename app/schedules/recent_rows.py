"""Choosing the rows on which a challenger is compared with a champion that has learned all the older ones.

Neither model that would serve can be judged on the history, and the challenger has learned the new rows too. So the
job trains a comparison model: the challenger without some of the new rows.
"""

import numpy as np

from app.core.storage import Storage
from app.jobs.tables import Job
from app.models.training_rows import UnknownTrainingRows, trained_on
from app.schedules.screening import Subject
from gpu_core.api.planning import Copies, SplitRules, hold_out, labelled_rows
from gpu_core.api.tables import Mask, Rows

_OF_NEW_ROWS = 0.5
_OF_ALL_ROWS = 0.2


def rows_to_compare(storage: Storage, subject: Subject, left_out: Mask, champion_id: str, job: Job, least: int) -> Mask:
    """Half of the rows that are new to the champion, and at most a fifth of all rows, chosen as a holdout is.

    No row is chosen if they would be fewer than `least`.
    """
    table, roles = subject.table, subject.roles
    compared = np.zeros(table.num_rows, np.bool_)
    new = rows = labelled_rows(Rows(table).without(left_out), roles.targets)[0]
    try:
        for model_id in {champion_id, job.init_model_id or champion_id}:
            new = new.without(trained_on(storage, model_id, table))
    except UnknownTrainingRows:
        return compared  # The gate says so once there is a challenger.
    if len(new) >= least:
        copies = Copies(rows, SplitRules(table.identity_columns()).hashed_columns(table.schema, roles), roles)
        fraction = min(_OF_NEW_ROWS, _OF_ALL_ROWS * len(rows) / len(new))
        held = hold_out(new, fraction, roles, None, copies, None).eval
        if held is not None and len(held) >= least:
            compared[held.numbers()] = True
    return compared
