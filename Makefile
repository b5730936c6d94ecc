# Every target but gpu-check installs what it needs into $(VENV), at the versions in requirements.lock.
# test-lowest has an environment and a lock of its own.

PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000
BIN := $(VENV)/bin
LOWEST := $(VENV)/lowest
PYTEST := -m pytest --numprocesses 2 --dist loadgroup
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints requirements.lock --editable .

# Without cached bytecode, each of the many processes that tests start would parse every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow test-lowest lint install gpu-check lock

# Start the service, train a first model through its API, and keep serving.
run: $(VENV)/.runtime
	@exec $(BIN)/python -u examples/penguins.py --port $(PORT)

# The summary lists each skipped test with its reason.
test: install
	$(BIN)/python $(PYTEST) -m "not slow"
	@echo "The deselected tests are the slow ones: run them with 'make test-slow'."

test-slow: install
	$(BIN)/python $(PYTEST) -m slow

# The quick tests on the lower bounds of pyproject.toml. Two releases of Numba would overwrite each other's kernels.
test-lowest: $(LOWEST)/.dev
	BOOSTYARD_KERNEL_CACHE=$(abspath $(LOWEST))/kernels $(LOWEST)/bin/python $(PYTEST) -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The product, with the tools and peers that tests and benchmarks use.
install: $(VENV)/.dev

# For a real GPU. It installs nothing, so that it runs on a host with only the engine's dependencies and pytest.
GPU_PYTHON ?= $(firstword $(wildcard $(BIN)/python) $(PYTHON))
GPU_BENCHMARK ?= dense
gpu-check:
	@$(GPU_PYTHON) -m tests.gpu_check $(GPU_BENCHMARK)

# Pins that still fit pyproject.toml are kept; `make lock LOCK_FLAGS=--upgrade` moves them all.
COMPILE := $(BIN)/uv pip compile --universal --python-version 3.11 --no-annotate \
	--custom-compile-command "make lock" pyproject.toml
lock: $(BIN)/uv
	$(COMPILE) --quiet --group dev --output-file requirements.lock $(LOCK_FLAGS)
	$(COMPILE) --quiet --extra sklearn --group mlflow --output-file tests/packaging/mlflow.lock $(LOCK_FLAGS)
	$(COMPILE) --extra dask --extra sklearn --no-deps --resolution lowest-direct > $(VENV)/lower-bounds.txt
	$(COMPILE) --quiet --group dev --constraints $(VENV)/lower-bounds.txt --output-file requirements-lowest.lock $(LOCK_FLAGS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: set PYTHON.")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check "uv>=0.8"

$(VENV)/.runtime: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL)
	@touch $@

$(VENV)/.dev: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --group dev
	@touch $@ $(VENV)/.runtime

$(LOWEST)/.dev: pyproject.toml requirements-lowest.lock | $(BIN)/uv
	test -x $(LOWEST)/bin/python || $(BIN)/uv venv --quiet --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST)/bin/python --constraints requirements-lowest.lock --editable . --group dev
	@touch $@
