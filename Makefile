# Each target makes its own virtual environment, except gpu-check: GPU hosts are often offline.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint mutants bench gpu-check gpu-rehearsal large-check

demo: $(VENV)/.base
	$(BIN)/warpwood demo

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal $(ARGS)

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
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
