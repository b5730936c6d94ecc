"""No thread order shows a missing atomic or a small overrun, so the kernel tests run again under sanitizers."""

import pytest

from tests.emulator.compiler import Sanitizer
from tests.emulator.sanitizers import run_sanitized

SUBJECTS = ("row", "search", "ctr", "sorting")
KERNEL_TESTS = [f"tests/gpu_core/backends/cuda/test_{subject}_kernels.py" for subject in SUBJECTS]


@pytest.mark.slow
@pytest.mark.usefixtures("emulator")
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
@pytest.mark.parametrize("tests", KERNEL_TESTS)
def test_kernels_have_no_overrun_misalignment_or_race(tests: str, sanitizer: Sanitizer) -> None:
    child = run_sanitized(sanitizer, "-m", "pytest", "--capture=no", "--exitfirst", "-k", "not real_gpu", tests)
    assert child.returncode == 0, child.stdout + child.stderr
    assert " passed" in child.stdout
