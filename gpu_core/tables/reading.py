"""Reading a whole table into memory, with its columns typed as an upload's are."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

from gpu_core.tables.accents import composed
from gpu_core.tables.columns.kinds import is_ready
from gpu_core.tables.inference import Inferred, Settled, settled_for_eval_set, type_table
from gpu_core.tables.opening import open_data
from gpu_core.tables.options import SettableType
from gpu_core.tables.table import OpenTable


@dataclass(frozen=True)
class TypedTable:
    table: pa.Table
    inferred: Inferred

    @property
    def settled(self) -> Settled:
        return settled_for_eval_set(self.table.schema, self.inferred)


class _InMemory(list[pa.Table]):
    def add(self, rows: pa.Table) -> None:
        self.append(rows)


def read_table(
    data: object,
    read_options: Mapping[str, object] | None = None,
    column_types: Mapping[str, SettableType] | None = None,
    earlier: Settled | None = None,
    expected: Collection[str] = (),
) -> TypedTable:
    """`earlier` is what another table settled, and `expected` names columns that the caller will use."""
    if isinstance(data, TypedTable):
        return data
    chosen = {composed(name): kind for name, kind in (column_types or {}).items()}
    settled, groups = earlier or Settled(), _InMemory()
    with open_data(data, read_options, dict.fromkeys(expected)) as table:
        whole, untouched = table.in_memory, {}
        if whole is not None and not (table.used.missing_values or settled.spellings.missing_values):
            # Numbers and dates that are in memory with their types are neither read nor copied.
            untouched = {
                name: whole[name]
                for name, kind in table.types.items()
                if name not in chosen and (is_ready(kind, "numeric") or is_ready(kind, "datetime") or kind == pa.null())
            }
            rest = OpenTable.of(whole.drop_columns(list(untouched)), table.used)
            rest = replace(rest, text_columns=table.text_columns, warnings=table.warnings)
        inferred = type_table(rest if untouched else table, groups, chosen, settled)
    typed = pa.concat_tables(groups)
    columns = dict(zip(typed.column_names, typed.columns, strict=True)) | untouched
    return TypedTable(pa.table({name: columns[name] for name in table.names}), inferred)
