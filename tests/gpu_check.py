"""What `make gpu-check` runs: the CUDA tests, the engine's benchmark and a GPU job, on a real GPU.

Its arguments choose the benchmark, as those of `python -m benchmarks` do.
"""

import subprocess
import sys
from importlib.util import find_spec

ENGINE_NEEDS = ("numpy", "numba", "pyarrow", "pydantic", "threadpoolctl", "cupy", "pytest")
SERVICE_NEEDS = ("alembic", "celery", "fastapi_offline", "httpx", "psutil", "psycopg", "sqlalchemy", "uvicorn")
CONTENDERS = ("engine", "catboost", "lightgbm", "xgboost")


def absent(packages: tuple[str, ...]) -> str:
    return ", ".join(package for package in packages if find_spec(package) is None)


def require_gpu() -> None:
    """Without a GPU the tests would skip or use the emulator, and the check would pass having proved nothing."""
    if missing := absent(ENGINE_NEEDS):
        sys.exit(f"The GPU check needs {missing}, which {sys.executable} lacks. Set GPU_PYTHON to use another Python.")
    from gpu_core.backends.cuda.device import open_device
    from gpu_core.errors import DeviceUnavailable

    try:
        open_device()
    except DeviceUnavailable as error:
        sys.exit(f"The GPU check needs a real GPU. {error}")


def run_step(title: str, *arguments: str) -> bool:
    print(f"\n== {title} ==", flush=True)
    return subprocess.run([sys.executable, "-m", *arguments]).returncode == 0


def main(benchmark: list[str]) -> None:
    require_gpu()
    steps = {
        # The slow tests too, but not those of the emulator, which a GPU adds nothing to.
        "CUDA tests": ("pytest", "-k", "not emulat and not sanitizer", "tests/gpu_core/backends/cuda"),
        "Engine benchmark": ("benchmarks", *benchmark, "--device", "gpu", "--contenders", *CONTENDERS),
    }
    missing = absent(SERVICE_NEEDS)
    if not missing:
        steps["GPU job through the service"] = ("pytest", "tests/workers/test_gpu_job.py")
    passed = {title: run_step(title, *arguments) for title, arguments in steps.items()}

    print()
    for title, success in passed.items():
        print(f"{title}: {'passed' if success else 'FAILED'}")
    if missing:
        print(f"GPU job through the service: not run, for lack of {missing}")
    sys.exit(0 if all(passed.values()) else 1)


if __name__ == "__main__":
    main(sys.argv[1:])
