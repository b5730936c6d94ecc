"""Every source compiles with NVRTC, which needs no driver, under the options that CuPy would use."""

import re
from functools import cache
from pathlib import Path

import pytest

from gpu_core.backends.cuda.sources import COMPILE_OPTIONS, FOLDER, kernels_in, source_text

nvrtc = pytest.importorskip("cuda.bindings.nvrtc", reason="Compiling without a GPU needs cuda-bindings and NVRTC.")

ADDED_BY_CUPY = ("--std=c++17", "-ftz=true", "--device-as-default-execution-space")
SOURCES = sorted(FOLDER.glob("*.cu"))


@cache
def compile_source(file: Path, *options: str) -> tuple[str, str]:
    """The PTX, and the log with the assembler's report on each kernel."""
    _, program = nvrtc.nvrtcCreateProgram(source_text(file).encode(), file.name.encode(), 0, [], [])
    encoded = [option.encode() for option in (*options, *ADDED_BY_CUPY, "--ptxas-options=--verbose")]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(encoded), encoded)
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    ptx = b" " * nvrtc.nvrtcGetPTXSize(program)[1]
    nvrtc.nvrtcGetPTX(program, ptx)
    nvrtc.nvrtcDestroyProgram(program)
    return ptx.decode(), log.decode()


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize("file", SOURCES, ids=lambda file: file.name)
def test_source_compiles_to_exact_arithmetic(file: Path, architecture: str) -> None:
    ptx, log = compile_source(file, *COMPILE_OPTIONS, f"-arch={architecture}")

    assert "warning" not in log
    assert set(re.findall(r"\.entry (\w+)", ptx)) == set(kernels_in(file))
    assert re.search(r"\b(st|atom|red)\.global", ptx)
    assert not re.search(r"\b(fma|mad)\.\w+(\.ftz)?\.f(32|64)|\.approx", ptx)
    # The assembler may still fuse a multiply and an add that name no rounding mode.
    assert not re.search(r"\b(add|sub|mul)(\.ftz)?\.f(32|64)", ptx)
    # In shared memory only 32-bit atomics are native; wider ones become retry loops.
    assert not re.search(r"\b(atom|red)\.shared\.\w+\.\w64", ptx)


@pytest.mark.parametrize("file", SOURCES, ids=lambda file: file.name)
def test_no_kernel_spills_more_than_a_few_registers_on_an_h100(file: Path) -> None:
    _, log = compile_source(file, *COMPILE_OPTIONS, "-arch=sm_90")
    # Each release of NVRTC allots registers in its own way, and CUDA 12's spills a few where CUDA 13's spills none.
    assert max(map(int, re.findall(r"(\d+) bytes spill", log))) <= 32


def test_default_options_would_fuse_multiplies_and_adds() -> None:
    ptx, _ = compile_source(Path(__file__).with_name("exact_functions.cu"), "-arch=sm_90")
    assert "fma.rn.f64" in ptx


def test_ctr_values_do_no_float32_arithmetic_that_would_flush_subnormals() -> None:
    ptx, _ = compile_source(FOLDER / "ctr_values.cu", *COMPILE_OPTIONS, "-arch=sm_90")
    assert set(re.findall(r"\b(\w+)(?:\.\w+)*\.ftz\b", ptx)) == {"cvt"}
