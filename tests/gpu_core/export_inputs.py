"""Feeding an exported model by what its file says, with none of the engine's code."""

from datetime import UTC

import numpy as np

LARGEST = 3.4028232635611926e38
PARTS = {
    "day": lambda time: time.day,
    "day_of_year": lambda time: time.timetuple().tm_yday,
    "elapsed": lambda time: time.replace(tzinfo=UTC).timestamp(),
    "hour": lambda time: (time.hour * 3600 + time.minute * 60 + time.second) / 3600,
    "month": lambda time: time.month,
    "weekday": lambda time: time.weekday(),
    "year": lambda time: time.year,
}


def make_columns(statement, table):
    clip = any(f"between {-LARGEST} and {LARGEST}" in note for note in statement["notes"])
    return {column["name"]: _make(column, _values(column, table), clip) for column in statement["columns"]}


def _values(column, table):
    if "cross" not in column:
        return table[column["source"]].to_pylist()
    cross = column["cross"]
    with np.errstate(all="ignore"):
        a, b = ((table[x["column"]].to_numpy() - x["mean"]) / x["deviation"] for x in (cross["first"], cross["second"]))
        return {"+": a + b, "-": a - b, "*": a * b, "/": a / np.where(b == 0, 0.0, b)}[cross["operation"]]


def _make(column, values, clip):
    if column["type"] == "string":
        return np.array([value or "" for value in values], object)
    number = PARTS[column["part"]] if column["part"] else float
    numbers = np.array([np.nan if value is None else number(value) for value in values]) - column["offset"]
    return (numbers.clip(-LARGEST, LARGEST) if clip else numbers).astype(column["type"])
