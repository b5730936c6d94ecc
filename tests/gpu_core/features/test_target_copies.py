import numpy as np
import pyarrow as pa
import pytest

from gpu_core import train
from tests.gpu_core.seeded_tables import mixed_table


@pytest.mark.parametrize(
    ("loss", "copy"),
    [
        ("RMSE", lambda y: y),
        ("Logloss", lambda y: 1 - y),
        ("Logloss", lambda y: np.array(["stay", "churn"])[y]),
        ("MultiClass", lambda y: 10 * y),
    ],
)
def test_a_column_that_copies_the_target_is_named(loss, copy):
    table, params = mixed_table(loss, 1500), {"loss_function": loss, "iterations": 1}
    values = copy(table["y"].to_numpy())
    (warning,) = train(table.append_column("leak", pa.array(values)), "y", params).warnings
    assert warning.startswith("Column 'leak' copies the target")
    values = np.append(values[:20][::-1], values[20:])
    assert "copies" not in str(train(table.append_column("strong", pa.array(values)), "y", params).warnings)
