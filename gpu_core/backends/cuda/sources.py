"""The CUDA sources: their text with headers filled in, and the signatures of their kernels."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(__file__).parent
# A fused multiply-add rounds once where the CPU back end rounds twice.
COMPILE_OPTIONS = ("--fmad=false",)

_INCLUDE = re.compile(r'#include "(.+)"')
_KERNEL = re.compile(r"^KERNEL\((\d+)\)\s+(\w+)\(([^)]*)\)", re.MULTILINE)
_PARAMETER = re.compile(r"(?:const )?(void|[iuf]\d+)(\*)?(?: __restrict__)? (\w+)")


@dataclass(frozen=True)
class Parameter:
    """One parameter of a kernel, as it is declared."""

    name: str
    dtype: np.dtype[Any] | None  # None for `void*`, which takes any array
    is_array: bool


@dataclass(frozen=True, eq=False)
class Kernel:
    """A function declared as `KERNEL(threads) name(parameters)`."""

    file: Path
    name: str
    threads: int  # the largest block it is compiled for
    parameters: tuple[Parameter, ...]


def read_kernels(*file_names: str) -> Mapping[str, Kernel]:
    """The kernels of these .cu files of this folder, by name. A file is compiled only once one of them is launched."""
    return {name: kernel for file_name in file_names for name, kernel in kernels_in(FOLDER / file_name).items()}


@cache
def kernels_in(file: Path) -> Mapping[str, Kernel]:
    """The kernels that a file declares, by name."""
    return {
        name: Kernel(file, name, int(threads), tuple(_parse_parameter(text) for text in parameters.split(",")))
        for threads, name, parameters in _KERNEL.findall(file.read_text())
    }


@cache
def source_text(file: Path) -> str:
    """A file's text with its headers filled in. CuPy's disk cache is keyed by it, and so sees edits to headers."""
    return "\n".join(_expand(file, included=set())) + "\n"


def _expand(file: Path, included: set[str]) -> list[str]:
    lines = [f'#line 1 "{file.name}"']
    for number, line in enumerate(file.read_text().splitlines(), start=1):
        include = _INCLUDE.fullmatch(line)
        if include is None:
            lines.append(line)
            continue
        if include[1] not in included:
            included.add(include[1])
            lines += _expand(FOLDER / include[1], included)
        lines.append(f'#line {number + 1} "{file.name}"')
    return lines


def _parse_parameter(text: str) -> Parameter:
    match = _PARAMETER.fullmatch(" ".join(text.split()))
    if match is None:
        raise ValueError(f"The kernel parameter `{text.strip()}` must be a type of types.cuh or a pointer to one.")
    kind, star, name = match.groups()
    dtype = None if kind == "void" else np.dtype(f"{kind[0]}{int(kind[1:]) // 8}")
    return Parameter(name, dtype, is_array=star is not None)
