"""What the target column asks for: the loss, and a classifier's labels."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.dataset.roles import Roles
from gpu_core.errors import InvalidInput, Problem
from gpu_core.formatting import listed
from gpu_core.objectives.labels import Label, Labels, label_text
from gpu_core.objectives.loss import CLASSIFYING, SEVERAL_TARGETS
from gpu_core.objectives.losses import read_loss
from gpu_core.tables.rows import Rows, as_floats, decoded, kind_of

# Every row holds a score for each class, and every leaf a matrix of classes by classes.
_MOST_CLASSES = 1000
# A target with no more whole numbers than this may well be class codes.
_FEW_VALUES = 20
_POSITIVE_WORDS = ("1", "true", "yes")


@dataclass(frozen=True)
class Task:
    """The loss, and for a classifier its labels."""

    loss: str
    labels: Labels | None
    warnings: tuple[str, ...] = ()
    target_count: int = 1

    @property
    def dimensions(self) -> int:
        return read_loss(self.loss).dimensions(self.target_count, len(self.labels.classes) if self.labels else 0)


def find_task(rows: Rows, roles: Roles, loss: str | None) -> Task:
    """Check a given loss against the target, or infer one from it. The rows have no blank target."""
    if isinstance(roles.target, str):
        task = _task_of_one(rows.column(roles.target), roles, loss)
    else:
        task = _task_of_several(rows, roles.target, loss)
    if roles.positive_label is not None and (task.labels is None or len(task.labels.classes) != 2):
        message = f"positive_label needs a target of two classes, but this one is learned with {task.loss}."
        raise InvalidInput(Problem(message, field="positive_label"))
    return task


def _task_of_several(rows: Rows, names: tuple[str, ...], loss: str | None) -> Task:
    """With no loss given, columns of nothing but 0 and 1 mean MultiLogloss, and others MultiRMSE."""
    if loss is not None and read_loss(loss).output not in SEVERAL_TARGETS:
        message = f"{loss} learns one target, not {len(names)}. For several, use MultiRMSE or MultiLogloss."
        raise InvalidInput(Problem(message, field="target"))
    if words := [name for name in names if kind_of(rows.table.schema.field(name).type) != "numeric"]:
        message = "Each of several targets must hold numbers, or true and false, but {!r} is categorical."
        raise InvalidInput(*(Problem(message.format(name), field="target", column=name) for name in words))
    if loss is None:
        are_flags = all(np.isin(as_floats(rows.column(name)), (0, 1)).all() for name in names)
        loss = "MultiLogloss" if are_flags else "MultiRMSE"
    return Task(loss, None, target_count=len(names))


def _task_of_one(target: pa.ChunkedArray, roles: Roles, loss: str | None) -> Task:
    """With no loss given, two values mean Logloss, more words MultiClass, more numbers RMSE."""
    numeric = kind_of(target.type) == "numeric"
    output = loss and read_loss(loss).output
    if output in SEVERAL_TARGETS:
        raise _refusal(roles, f"{loss} needs a list of two or more targets, but there is only {roles.target!r}.")
    of_numbers = loss is not None and output not in CLASSIFYING
    if of_numbers and not numeric:
        raise _refusal(roles, f"{loss} needs numbers, but {roles.target!r} is categorical. Use Logloss or MultiClass.")
    if of_numbers or (loss is None and numeric and _has_three_values(target)):
        task = Task(loss or "RMSE", None, () if loss else _class_code_warnings(target, roles))
    else:
        counts = _count_classes(target, roles)
        if output == "binary" and len(counts) > 2:
            message = f"{loss} needs two classes, but {roles.target!r} has {len(counts)}: {describe_counts(counts)}."
            raise _refusal(roles, " ".join((message, *_lookalike_warnings(counts, roles), "MultiClass takes more.")))
        classes = _positive_last(counts, roles) if len(counts) == 2 else tuple(counts)
        inferred = "Logloss" if len(counts) == 2 else "MultiClass"
        task = Task(loss or inferred, Labels(classes), _lookalike_warnings(counts, roles))
    return task


def encode_target(target: pa.ChunkedArray, labels: Labels | None) -> NDArray[np.float64]:
    """The target as numbers: for a classifier each row's class, or -1 for a label that is not one of them."""
    if labels is None:
        return as_floats(target)
    encoded = pc.dictionary_encode(decoded(target).combine_chunks())
    numbers = [labels.find(label) for label in encoded.dictionary.to_pylist()]
    classes = np.array([-1 if number is None else number for number in numbers], np.float64)
    return classes[np.asarray(encoded.indices, np.intp)]


def encode_targets(rows: Rows, roles: Roles, labels: Labels | None) -> NDArray[np.float64]:
    """Every target as numbers, [targets, rows], in memory that can be written to."""
    return np.stack([encode_target(rows.column(name), labels) for name in roles.targets])


def count_labels(target: pa.ChunkedArray) -> dict[Label, int]:
    """How many rows have each label, in the labels' sorted order."""
    counted = pc.value_counts(decoded(target))
    counts: dict[Label, int] = defaultdict(int)
    for label, count in zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True):
        counts[label] += count  # Arrow counts 0.0 and -0.0 apart
    return dict(sorted(counts.items()))


def describe_counts(counts: dict[Label, int]) -> str:
    return listed(f"{label!r:.60} ({count} row{'s' * (count != 1)})" for label, count in counts.items())


def _refusal(roles: Roles, message: str) -> InvalidInput:
    return InvalidInput(Problem(message, field="target", column=roles.targets[0]))


def _has_three_values(target: pa.ChunkedArray) -> bool:
    # Integers are compared as they are, since float64 would merge large labels.
    values = np.asarray(target) if pa.types.is_integer(target.type) else as_floats(target)
    return bool(((values > values.min()) & (values < values.max())).any())


def _class_code_warnings(target: pa.ChunkedArray, roles: Roles) -> tuple[str, ...]:
    values = as_floats(target)
    if (values != np.floor(values)).any() or (count := len(pc.unique(decoded(target)))) > _FEW_VALUES:
        return ()
    return (
        f"The target {roles.target!r} is treated as a quantity, though it holds only {count} whole numbers. "
        "If they are classes, set loss_function to MultiClass.",
    )


def _count_classes(target: pa.ChunkedArray, roles: Roles) -> dict[Label, int]:
    counts = count_labels(target)
    if len(counts) == 1:
        raise _refusal(roles, f"The target {roles.target!r} has one class only: {describe_counts(counts)}.")
    if len(counts) > _MOST_CLASSES:
        message = f"The target {roles.target!r} has {len(counts)} values, but a classifier takes up to {_MOST_CLASSES}."
        raise _refusal(roles, f"{message} A quantity needs a numeric column and RMSE.")
    return counts


def _positive_last(counts: dict[Label, int], roles: Roles) -> tuple[Label, Label]:
    """Order two classes. The positive one is `positive_label`, or else a word for yes, or else the rarer."""
    first, second = counts
    if roles.positive_label is not None:
        positive = Labels((first, second)).find(roles.positive_label)
        if positive is None:
            message = f"positive_label {roles.positive_label!r} is not one of the classes: {describe_counts(counts)}."
            raise InvalidInput(Problem(message, field="positive_label"))
    else:
        says_yes = [_folded(label) in _POSITIVE_WORDS for label in counts]
        positive = says_yes.index(True) if sum(says_yes) == 1 else int(counts[second] <= counts[first])
    return (first, second) if positive else (second, first)


def _lookalike_warnings(counts: dict[Label, int], roles: Roles) -> tuple[str, ...]:
    groups: dict[str, dict[Label, int]] = defaultdict(dict)
    for label, count in counts.items():
        groups[_folded(label)][label] = count
    return tuple(
        f"These labels of {roles.target!r} are spelt almost alike, but are separate classes: {describe_counts(group)}."
        for group in groups.values()
        if len(group) > 1
    )


def _folded(label: Label) -> str:
    return " ".join(label_text(label).casefold().split()).removesuffix(".0")
