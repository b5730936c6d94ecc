# Every target but gpu-check installs what it needs into $(VENV), at the versions in requirements.lock.

PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadgroup
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints requirements.lock --editable .

# Without cached bytecode, each of the many processes that tests start would parse every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow lint install gpu-check lock

# Start the service, train a first model through its API, and keep serving.
run: $(VENV)/.runtime
	@exec $(BIN)/python -u examples/penguins.py --port $(PORT)

# The summary lists each skipped test with its reason.
test: install
	$(PYTEST) -m "not slow"
	@echo "The deselected tests are the slow ones: run them with 'make test-slow'."

test-slow: install
	$(PYTEST) -m slow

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
lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock" \
		pyproject.toml --group dev --output-file requirements.lock $(LOCK_FLAGS)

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
