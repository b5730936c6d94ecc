"""CI's guard against skipped tests."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

IN_A_TEST = "import pytest\ndef test_a(): pytest.skip({!r})"
WHOLE_FILE = "import pytest\npytest.skip({!r}, allow_module_level=True)"


@pytest.mark.parametrize(
    ("source", "flags", "summary"),
    [
        (IN_A_TEST.format("No Redis."), [], "1 skipped"),
        (IN_A_TEST.format("No Redis."), ["--fail-on-skip"], "1 failed"),
        (WHOLE_FILE.format("No NVRTC."), ["--fail-on-skip"], "1 error"),
        (IN_A_TEST.format("This machine has no GPU."), ["--fail-on-skip"], "1 skipped"),
    ],
    ids=["without the flag", "test", "file", "needs a GPU"],
)
@pytest.mark.slow
def test_flag_lets_only_gpu_tests_skip(source: str, flags: list[str], summary: str, tmp_path: Path) -> None:
    shutil.copy(Path(__file__).parents[1] / "conftest.py", tmp_path)
    (tmp_path / "test_a.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-q", "--override-ini=addopts=", *flags]
    result = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)
    assert result.stdout.splitlines()[-1].startswith(summary)
    assert (result.returncode == 0) == (summary == "1 skipped")
