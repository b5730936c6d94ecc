"""Plug-ins: the base classes of users' objectives and metrics, finding installed ones, and digests of their code."""

import dis
import hashlib
import sys
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.metadata import EntryPoint, entry_points
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from gpu_core.arrays import Floats
from gpu_core.errors import PluginError
from gpu_core.objectives.descriptions import Parameterized, name_in, parameters_in, with_parameters, write_description
from gpu_core.objectives.loss import Output

# Where decorators, methods, properties and `functools.partial` keep what they call.
_WRAPPED = ("__name__", "__wrapped__", "__func__", "__self__", "fget", "func", "args", "keywords")


class CustomObjective(Parameterized):
    """A loss of one's own. Its fields are its parameters.

    Arrays are read-only, and shaped as `predict_raw` shapes scores: [rows], or [rows, columns] if there are several.
    A class is its number, and the positive one of two is 1.
    """

    group: ClassVar[str] = "boostyard.objectives"
    output: ClassVar[Output] = "value"

    @abstractmethod
    def evaluate(self, target: Floats, raw: Floats) -> tuple[ArrayLike, ArrayLike, ArrayLike]:
        """Each row's cost, and its first and second derivative by each raw score. The trainer applies the weights."""


class CustomMetric(Parameterized):
    """A metric of one's own. Its fields are its parameters, and its arrays are those of a `CustomObjective`."""

    group: ClassVar[str] = "boostyard.metrics"
    outputs: ClassVar[tuple[Output, ...]] = ("value",)
    larger_is_better: ClassVar[bool] = False

    @abstractmethod
    def evaluate(self, target: Floats, raw: Floats, weight: Floats) -> float | None:
        """None says that it is undefined on these rows."""


P = TypeVar("P", CustomObjective, CustomMetric)


class PluginText(str):
    """The description of a plug-in that was passed as an object. It carries the object wherever options go."""

    plugin: CustomObjective | CustomMetric

    @classmethod
    def of(cls, plugin: CustomObjective | CustomMetric) -> "PluginText":
        text = cls(write_description(plugin.name, dict(plugin)))
        text.plugin = plugin
        return text


@cache
def installed(group: str) -> Mapping[str, EntryPoint]:
    """The entry points of the installed plug-ins in a group, by name."""
    return {entry.name: entry for entry in sorted(entry_points(group=group), key=lambda entry: entry.name)}


def find_plugin(description: str, base: type[P]) -> P | None:
    """The plug-in of this base class that a description names, or None if there is none.

    Only the package that is named is imported. Raises ValueError with a clause that says what is wrong.
    """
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
    return with_parameters(kind, name, parameters_in(description))


@contextmanager
def as_plugin_error(name: str) -> Iterator[None]:
    """Raise any exception but MemoryError as a PluginError that names the plug-in."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise PluginError(f"The plug-in {name} raised {type(error).__name__}: {error}") from error


def plugin_view(array: Floats) -> Floats:
    """A read-only view of [rows] or [columns, rows], in a plug-in's shape."""
    view: Floats = array[0].view() if array.ndim == 2 and len(array) == 1 else array.T.view()
    view.flags.writeable = False
    return view


def code_digest(plugin: BaseModel) -> str:
    """The SHA-256 of the plug-in's class and parameters, and of every function and value that they refer to.

    By it a resumed training or a shard tells that it has another version of the plug-in. It is taken from the loaded
    code and not from files: those may have been replaced since the import, and a notebook has none. So comments, line
    numbers and code that the plug-in does not refer to are no part of it.
    """
    home = type(plugin).__module__.partition(".")[0]
    digest, waiting = hashlib.sha256(), list[object]([plugin])
    seen: dict[int, tuple[int, object]] = {}  # It holds the objects, so that no id is used again.
    while waiting:
        value = waiting.pop()
        if value is None or isinstance(value, str | bytes | Number | np.generic):
            digest.update(f"{value!r},".encode())
        elif id(value) in seen and not isinstance(value, tuple | frozenset):  # Equal constants may be one object.
            digest.update(f"#{seen[id(value)][0]},".encode())
        else:
            if not isinstance(value, tuple | frozenset):
                seen[id(value)] = len(seen), value
            parts = _digest_parts(value, home)
            digest.update(f"[{len(parts)},".encode())
            waiting += parts
    return digest.hexdigest()


def _digest_parts(value: Any, home: str) -> list[object]:
    """The values that stand for this one in a digest. `home` is the plug-in's own package."""
    match value:
        case np.ndarray():
            content = value.tolist() if value.dtype.hasobject else hashlib.sha256(value.tobytes()).digest()
            return [value.shape, value.dtype.str, content]
        case dict():
            return list(value.items())
        case list() | tuple():
            return list(value)
        case set() | frozenset():
            return sorted(value, key=repr)
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names, value.co_exceptiontable]
        case BaseModel():
            return [type(value), *((name, getattr(value, name)) for name in type(value).model_fields)]
        case ModuleType():
            if str(getattr(value, "__file__", "")).endswith(tuple(EXTENSION_SUFFIXES)):
                return _released_version(value.__name__, home) or [Path(str(value.__file__)).read_bytes()]
            return _released_version(value.__name__, home) or _members(value)
        case type():
            return [value.__name__, *(_released_version(value.__module__, home) or [value.__bases__, *_members(value)])]
        case FunctionType():
            code = _released_version(value.__globals__.get("__name__", home), home) or list(_function_parts(value))
            return [value.__name__, getattr(value, "__wrapped__", None), *code]
    state = [] if _released_version(type(value).__module__, home) else _members(value)
    is_wrapper = callable(value) or hasattr(value, "__get__")
    return [type(value), *state, *(getattr(value, name, None) for name in _WRAPPED if is_wrapper)]


def _released_version(module: str, home: str) -> list[object]:
    """The name and version that stand for a released package's code. Empty for code that has to be read."""
    package = module.partition(".")[0]
    version = getattr(sys.modules.get(package), "__version__", None)
    is_released = version is not None or package == "gpu_core" or package in sys.stdlib_module_names
    return [package, str(version)] if is_released and package != home else []


def _members(value: object) -> list[object]:
    """An object's attributes by name, without those that Python and Pydantic add, such as `__file__`."""
    members = sorted(getattr(value, "__dict__", {}).items())
    return [(name, each) for name, each in members if not name.startswith("__") or name in ("__init__", "__call__")]


def _function_parts(function: FunctionType) -> Iterator[object]:
    """A function's bytecode and defaults, the variables it reads from outside, and what it imports as it runs."""
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            yield cell.cell_contents
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for number, step in enumerate(steps):
            if step.opname == "LOAD_GLOBAL":
                yield function.__globals__.get(step.argval)
            elif step.opname == "IMPORT_NAME":
                level, names = (before.argval for before in steps[number - 2 : number])
                with suppress(ImportError):  # The plug-in may do without it.
                    yield __import__(step.argval, function.__globals__, None, names, level)
