# Each target makes its own virtual environment, except gpu-check: GPU hosts are often offline.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-install test-bounds test-numpy-only test-oldest lint mutants bench gpu-check gpu-rehearsal large-check

demo: $(VENV)/.base
	$(BIN)/warpwood demo

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal $(ARGS)

# The validation tests once more, with Numba checking every index. Its cache would hold unchecked code.
test-bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=build/bounds-cache $(BIN)/pytest -q -n auto --maxprocesses 8 \
		-m "not emulated and not gpu" $$(find tests -name '*validation*.py') $(ARGS)

test-numpy-only: $(VENV)/.test
	PYTHONPATH="$(CURDIR)/tests/numpy_only" $(BIN)/pytest -q -n auto --maxprocesses 8 \
		-m "not emulated and not gpu" $(ARGS)

# The suite at the lowest versions that pyproject.toml allows.
test-oldest:
	mkdir -p build
	sed -nE '/^dependencies/,/^]/s/ *"([a-z]+)>=([0-9.]+)",/\1==\2/p' pyproject.toml > build/oldest.txt
	$(MAKE) test VENV=.venv-oldest PIP_ARGS="--constraint build/oldest.txt"

# A wheel, and an install from a git URL, each run the demo outside the checkout.
test-install:
	$(PYTHON) -m tools.install_check

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

mutants: $(VENV)/.test
	$(BIN)/python -m tools.mutants $(ARGS)

bench: $(VENV)/.bench
	$(BIN)/python -m tools.bench $(ARGS)

gpu-check:
	$(PYTHON) -m tools.gpu_check $(ARGS)

gpu-rehearsal: $(VENV)/.test
	$(BIN)/python -m tools.gpu_check --rehearse $(ARGS)

large-check: $(VENV)/.base
	$(BIN)/python -m tools.large_check $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_ARGS) --editable ".[$*]"
	touch $@
