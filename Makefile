# Each target makes its own virtual environment, except gpu-check: GPU hosts are often offline.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OUT ?= build/gpu-check
NEWEST_PYTHONS ?= 3.15 3.14 3.13

.PHONY: demo test test-install test-architectures test-bounds test-numpy-only test-newest test-oldest test-oldest-files test-oldest-cuda lint docs mutants bench gpu-check gpu-results gpu-rehearsal large-check

demo: $(VENV)/.base
	$(BIN)/warpwood demo

# Many tests start a process, and none of those should have to parse the package again.
test: $(VENV)/.test
	$(BIN)/python -m compileall -q package tests tools
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal $(ARGS)

# Every kernel, compiled for the oldest and the newest card. Needs no GPU.
test-architectures: $(VENV)/.test
	WARPWOOD_ARCHITECTURES="75 120" $(BIN)/pytest -q -n auto --maxprocesses 8 tests/test_nvrtc.py $(ARGS)

# The validation tests once more, with Numba checking every index. Its cache would hold unchecked code.
test-bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=build/bounds-cache $(BIN)/pytest -q -n auto --maxprocesses 8 \
		-m "not emulated and not gpu" $$(find tests -name '*validation*.py') $(ARGS)

test-numpy-only: $(VENV)/.test
	PYTHONPATH="$(CURDIR)/tests/numpy_only" $(BIN)/pytest -q -n auto --maxprocesses 8 \
		-m "not emulated and not gpu" $(ARGS)

# The tests that meet other libraries, against their newest releases, which need a newer Python.
test-newest:
	tools/newest_environment.sh "$(CURDIR)/.venv-newest" $(NEWEST_PYTHONS)
	.venv-newest/bin/pytest -q -n auto --maxprocesses 8 -m "not emulated and not gpu" \
		tests/forests/loaders tests/forests/rows tests/forests/explain tests/integrations $(ARGS)

# The suite at the lowest versions that pyproject.toml allows, and with pandas 2.
test-oldest:
	mkdir -p build
	sed -nE '/^dependencies/,/^]/s/ *"([a-z0-9-]+)>=([0-9.]+)[",].*/\1==\2/p' pyproject.toml > build/oldest.txt
	echo "pandas==2.*" >> build/oldest.txt
	$(MAKE) .venv-oldest/.test-cpu VENV=.venv-oldest PIP_ARGS="--constraint build/oldest.txt"
	NUMBA_CACHE_DIR=build/oldest-cache .venv-oldest/bin/pytest -q -n auto --maxprocesses 8 --dist worksteal $(ARGS)

# The part of that which CI has time for: reading files and loading models.
test-oldest-files:
	$(MAKE) test-oldest ARGS='-m "not emulated and not gpu" tests/io tests/support tests/graphs/files tests/forests/rows tests/forests/loaders'

# Every kernel, compiled by the oldest CuPy and NVRTC that runtime/cuda.py accepts. Needs no GPU.
test-oldest-cuda: .venv-oldest-cuda/.ready
	WARPWOOD_OLDEST_CUDA=1 LD_LIBRARY_PATH="$$(echo $(<D)/lib/*/site-packages/nvidia/cuda_nvrtc/lib)" \
		$(<D)/bin/pytest -q tests/test_nvrtc.py $(ARGS)

# A wheel, an upgrade of it and an install from a git URL, each run outside the checkout.
test-install:
	$(PYTHON) -m tools.install_check

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/docs

mutants: $(VENV)/.test
	$(BIN)/python -m tools.mutants $(ARGS)

bench: $(VENV)/.bench .venv-lleaves/.ready .venv-newest/.bench
	$(BIN)/python -m tools.bench --newest .venv-newest/bin/python $(ARGS)

gpu-check:
	$(PYTHON) -m tools.gpu_check --output "$(OUT)" $(ARGS)

# Takes what gpu-check left in OUT into benchmarks/results, and rewrites the pages that show it.
gpu-results: $(VENV)/.test
	$(BIN)/python -m tools.gpu_check --output "$(OUT)" --take
	$(BIN)/python -m tools.bench --page-only

# A sample of gpu-check on the emulator, with only the packages that a GPU host is sure to have.
gpu-rehearsal: .venv-gpu-host/.ready
	$(MAKE) gpu-check PYTHON=$(<D)/bin/python OUT=build/gpu-rehearsal ARGS="--rehearse $(ARGS)"

large-check: $(VENV)/.base
	$(BIN)/python -m tools.large_check $(ARGS)

.venv-oldest-cuda/.ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable . pytest "numpy==2.0.*" \
		cupy-cuda12x==14.1.0 nvidia-cuda-nvrtc-cu12==12.0.76 nvidia-cuda-runtime-cu12==12.0.107
	touch $@

.venv-gpu-host/.ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile numpy scipy networkx numba pyarrow pandas \
		scikit-learn typer rich pytest pytest-benchmark hypothesis
	$(@D)/bin/python -m pip uninstall --quiet --yes narwhals
	touch $@

# SHAP's peers are timed at their newest.
.venv-newest/.bench: pyproject.toml
	tools/newest_environment.sh "$(CURDIR)/$(@D)" $(NEWEST_PYTHONS)
	$(@D)/bin/python -m pip install --quiet woodelf-explainer
	touch $@

# lleaves needs an older llvmlite than Numba does. Where it does not install, its benchmark skips.
.venv-lleaves/.ready:
	$(PYTHON) -m venv $(@D)
	-$(@D)/bin/python -m pip install --quiet lleaves==1.3.0 "llvmlite==0.44.*" && touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_ARGS) --editable ".[$*]"
	touch $@
