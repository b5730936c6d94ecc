"""The classes of a classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

Label = str | int | float | bool


@dataclass(frozen=True)
class Labels:
    """The classes in output order, each with the type it had in the table. Of two, the positive one is second."""

    classes: tuple[Label, ...]

    def find(self, label: Label) -> int | None:
        """The number of a class. 1, 1.0 and "1" name the same one, since a JSON key or a CSV cell is always text."""
        return self._numbers.get(label, self._numbers.get(label_text(label)))

    @cached_property
    def _numbers(self) -> dict[Label, int]:
        return {
            spelling: number
            for number, label in enumerate(self.classes)
            for spelling in (label, str(label), label_text(label))
        }


def label_text(label: Label) -> str:
    """A label as text: `true` or `false` for a boolean, and a whole float without its fraction."""
    if isinstance(label, bool):
        return str(label).lower()
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def weighs_classes(params: Mapping[str, Any]) -> bool:
    """Whether a model's resolved options give its classes different weights."""
    by_class = params.get("class_weights")
    return (
        (isinstance(by_class, dict) and len(set(by_class.values())) > 1)
        or params.get("scale_pos_weight") not in (None, 1)
        or params.get("auto_class_weights") not in (None, "None")
    )
