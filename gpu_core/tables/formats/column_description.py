"""CatBoost's `.cd` file: a line for each special column, with its position from 0, its role and perhaps a name."""

from dataclasses import dataclass

from gpu_core.errors import InvalidInput, Problem
from gpu_core.suggestions import suggest
from gpu_core.tables.read_options import SettableType

_FEATURES: dict[str, SettableType] = {
    "Num": "numeric",
    "Categ": "categorical",
    "Text": "text",
    "NumVector": "embedding",
}
# The roles that a job gives a column, and the column's name where the description has none.
_ROLE_NAMES = {
    "Label": "label",
    "Target": "label",
    "Weight": "weight",
    "GroupWeight": "group_weight",
    "Baseline": "baseline",
    "GroupId": "group_id",
    "QueryId": "group_id",
    "SubgroupId": "subgroup_id",
    "SampleId": "sample_id",
    "DocId": "sample_id",
    "Timestamp": "timestamp",
    "Position": "position",
}
_ROLES = [*_FEATURES, *_ROLE_NAMES, "Auxiliary"]


@dataclass(frozen=True)
class ColumnDescription:
    """What a `.cd` file says: every column's name, the features' types, and the positions to leave out."""

    names: list[str]
    types: dict[str, SettableType]
    auxiliary: list[int]
    warnings: list[str]


def read_column_description(text: str, names: list[str], *, has_header: bool) -> ColumnDescription:
    """Parse a `.cd` file. `names` are the header's, or else the columns' positions."""
    names, roles = list(names), dict[int, str]()
    taken: set[str] = set()
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
        if not line.strip():
            continue
        position, role, name = _parse(line, number, len(names))
        if position in roles:
            raise _line_error(number, f"describes column {position} a second time.")
        roles[position] = role
        if not name and not has_header and role in _ROLE_NAMES:
            name = f"{_ROLE_NAMES[role]}_{position}" if _ROLE_NAMES[role] in taken else _ROLE_NAMES[role]
        names[position] = name or names[position]
        taken.add(name)
    warnings = []
    if auxiliary := [position for position, role in roles.items() if role == "Auxiliary"]:
        warnings.append(f"Columns described as Auxiliary were left out: {len(auxiliary)}.")
    special = [f"{names[at]!r} ({role})" for at, role in roles.items() if _ROLE_NAMES.get(role, "label") != "label"]
    if special:
        warnings.append(
            f"A job takes these for features unless it gives them a role or ignores them: {', '.join(special)}."
        )
    types = {names[position]: _FEATURES[role] for position, role in roles.items() if role in _FEATURES}
    return ColumnDescription(names, types, auxiliary, warnings)


def _parse(line: str, number: int, width: int) -> tuple[int, str, str]:
    position, role, name = [*line.split(maxsplit=2), "", ""][:3]
    if not (position.isascii() and position.isdecimal() and len(position) < 10 and role):
        raise _line_error(number, "must be a position from 0, a tab and a role such as Label or Categ.")
    if role not in _ROLES:
        raise _line_error(
            number, f"has the role {role[:50]!r}, but those read are {', '.join(_ROLES)}.{suggest(role[:50], _ROLES)}"
        )
    if int(position) >= width:
        raise _line_error(number, f"describes column {position}, but the file's columns are 0 to {width - 1}.")
    return int(position), role, name.strip()


def _line_error(number: int, fault: str) -> InvalidInput:
    return InvalidInput(Problem(f"Line {number} of the column description {fault}", "column_description"))
