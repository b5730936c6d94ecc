"""The errors that the engine raises on purpose."""

from dataclasses import dataclass

_CUDA_OUT_OF_MEMORY = 2  # The status in both the runtime's and the driver's errors.


@dataclass(frozen=True)
class Problem:
    """One thing wrong with the input: an option (`field`), or a `column` and perhaps a `row`, counted from 1."""

    message: str
    field: str | None = None
    column: str | None = None
    row: int | None = None
    value: object = None


class InvalidInput(ValueError):
    """The data, options or model file cannot be used. It lists every problem found, not only the first."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return " ".join(problem.message for problem in self.problems)


class TooLarge(ValueError):
    """The input is over a limit on its size. The message names the limit."""


class DataWarning(UserWarning):
    """Some of the data was left out, read one way of several, or is unlike what the model learned from."""


class DeviceUnavailable(RuntimeError):
    """Training was asked to use a device that this process cannot use."""


class PluginError(RuntimeError):
    """A custom objective or metric raised an exception, or returned something that cannot be used."""


class NotEnoughMemory(MemoryError):
    """Training cannot start within its memory budget. The message says how much it needs."""


class DeviceOutOfMemory(NotEnoughMemory):
    """It is the device's memory that is short, and not the host's."""


def is_device_out_of_memory(error: Exception) -> bool:
    """Whether an error means that the GPU ran out of memory. CuPy is optional, so its module's name tells."""
    if type(error).__module__.startswith("cupy"):
        return isinstance(error, MemoryError) or getattr(error, "status", None) == _CUDA_OUT_OF_MEMORY
    return isinstance(error, DeviceOutOfMemory)


class ShardLost(Exception):
    """A shard's connection to another process of its training has ended."""
