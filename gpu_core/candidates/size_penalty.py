"""The penalty of `model_size_reg`, on CTRs whose table the model does not have yet."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable

import numpy as np

from gpu_core.arrays import Hashes, Ints
from gpu_core.backends.cpu.primitives import i64, load_at
from gpu_core.backends.interface import Backend
from gpu_core.candidates.column_table import ColumnTable
from gpu_core.exact import exact_exp, exact_log
from gpu_core.jit import kernel, row_function

NO_SPLITS = np.empty((0, 4), np.int32)


class SizePenalty:
    """Keeps the CTR tables that the model's trees use, and sets the other CTRs' penalties."""

    def __init__(self, backend: Backend, table: ColumnTable, strength: float) -> None:
        self._backend, self._table = backend, table
        self._strength = float(strength) if table.ctr_tables.any() else 0.0
        # The list moves as it grows, so a recorded kernel finds it by its address and length.
        self._where = np.zeros(2, np.uint64)
        self.reset(())

    def reset(self, used: Iterable[int]) -> None:
        """Start again from an earlier copy of `used`."""
        self.used = array("Q", used)  # ascending
        self._where[:] = self.used.buffer_info()

    def lift(self, column: int) -> bool:
        """Count the column's table as used. Returns whether it had a penalty."""
        if not self._strength or not (name := self._table.ctr_tables.item(column)):
            return False
        position = bisect_left(self.used, name)
        if position < len(self.used) and self.used[position] == name:
            return False
        self.used.insert(position, name)
        self._where[:] = self.used.buffer_info()
        return True

    def update(self, splits: Ints) -> None:
        """Set the columns' penalties. The tables of these splits, of the levels above, count as used too."""
        if self._strength:
            self._backend.on_host(_set_penalties, self._table, self._where, splits, self._strength)


@kernel
def _set_penalties(table: ColumnTable, used: Hashes, splits: Ints, strength: float) -> None:
    """A CTR's score is multiplied by (1 + its keys / the most keys of any candidate)^-strength."""
    most_keys, last_name, penalty = 0, np.uint64(0), 1.0
    for column in range(len(table.key_counts)):
        most_keys = max(most_keys, table.key_counts[column])
    for column in range(len(table.key_counts)):
        name, keys = table.ctr_tables[column], table.key_counts[column]
        if keys and name != last_name:
            is_used = _is_listed(used, name)
            for level in range(len(splits)):
                is_used |= table.ctr_tables[splits[level, 0]] == name
            last_name, penalty = name, 1.0 if is_used else exact_exp(-strength * exact_log(1.0 + keys / most_keys))
        table.penalties[column] = penalty if keys else 1.0


@row_function
def _is_listed(used: Hashes, name: np.uint64) -> bool:
    low, high = 0, i64(used[1])
    while low < high:
        middle = (low + high) // 2
        listed = load_at(np.uint64, used[0], np.uint64(middle))
        if listed == name:
            return True
        low, high = (middle + 1, high) if listed < name else (low, middle)
    return False
