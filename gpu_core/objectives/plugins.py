"""What users derive their own objectives and metrics from, and how those are found."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import ClassVar, TypeVar

from numpy.typing import ArrayLike

from gpu_core.errors import PluginError
from gpu_core.objectives.described import Described, described_as, name_in, parameters_in, written
from gpu_core.objectives.loss import Floats, Output
from gpu_core.spelling import suggest


class CustomObjective(Described):
    """A loss of one's own. Its fields are its parameters.

    Arrays are read-only, and shaped as `predict_raw` shapes scores: [rows], or [rows, columns] if there are several.
    A class is its number, and the positive one of two is 1.
    """

    group: ClassVar[str] = "boostyard.objectives"
    output: ClassVar[Output] = "value"

    @abstractmethod
    def evaluate(self, target: Floats, raw: Floats) -> tuple[ArrayLike, ArrayLike, ArrayLike]:
        """Each row's cost, and its first and second derivative by each raw score. The trainer applies the weights."""


class CustomMetric(Described):
    """A metric of one's own. Its fields are its parameters, and its arrays are those of a `CustomObjective`."""

    group: ClassVar[str] = "boostyard.metrics"
    outputs: ClassVar[tuple[Output, ...]] = ("value",)
    larger_is_better: ClassVar[bool] = False

    @abstractmethod
    def evaluate(self, target: Floats, raw: Floats, weight: Floats) -> float | None:
        """None says that it is undefined on these rows."""


P = TypeVar("P", CustomObjective, CustomMetric)


class PluginText(str):
    """The description of an object that was passed in place of a name. It carries the object wherever options go."""

    plugin: CustomObjective | CustomMetric

    @classmethod
    def of(cls, plugin: CustomObjective | CustomMetric) -> "PluginText":
        text = cls(written(plugin.name, dict(plugin)))
        text.plugin = plugin
        return text


@cache
def installed(group: str) -> Mapping[str, EntryPoint]:
    return {entry.name: entry for entry in sorted(entry_points(group=group), key=lambda entry: entry.name)}


def find_plugin(description: str, base: type[P]) -> P | None:
    """Only the package that is named is imported. Raises ValueError with a clause that says what is wrong."""
    if isinstance(description, PluginText):
        return description.plugin if isinstance(description.plugin, base) else None
    name = name_in(description)
    if name not in installed(base.group):
        return None
    try:
        kind = installed(base.group)[name].load()
    except Exception as error:
        # Its text may name the operator's files, and clients read this.
        raise ValueError(f"the plug-in {name} is installed, but importing it raises {type(error).__name__}.") from error
    if not (isinstance(kind, type) and issubclass(kind, base)) or kind.__abstractmethods__:
        raise ValueError(f"the plug-in {name} must be a subclass of gpu_core.{base.__name__} that defines evaluate.")
    return described_as(kind, name, parameters_in(description))


def not_found(name: str, noun: str, known: Sequence[str]) -> ValueError:
    return ValueError(f"{name!r} is not a supported {noun}.{suggest(name, known)} Choose from {', '.join(known)}.")


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise PluginError(f"The plug-in {name} raised {type(error).__name__}: {error}") from error


def for_plugin(array: Floats) -> Floats:
    """A read-only view of [rows] or [columns, rows], in a plug-in's shape."""
    view: Floats = array[0].view() if array.ndim == 2 and len(array) == 1 else array.T.view()
    view.flags.writeable = False
    return view
