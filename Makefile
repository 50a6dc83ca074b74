PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# The `cuda` extra has wheels for Linux only. Its ptxas checks kernels on machines with no GPU.
ifeq ($(shell uname -s),Linux)
EXTRAS := dev,cuda
else
EXTRAS := dev
endif

# Tests start the tools hundreds of times, so let Python keep their bytecode.
unexport PYTHONDONTWRITEBYTECODE
# Two test workers would fight over BLAS threads.
export OPENBLAS_NUM_THREADS := 1

.PHONY: demo test lint types lit pytest test-slow test-gpu

demo: $(READY)
	$(BIN)/low-run examples/matmul.mlir --show-schedule

test: lint types lit pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: $(READY)
	$(BIN)/mypy

lit: $(READY)
	$(BIN)/lit -sv test

pytest: $(READY)
	$(BIN)/pytest -q -n auto --dist worksteal -m "not gpu and not slow"

# The rest of the sweeps that `make test` samples.
test-slow: $(READY)
	$(BIN)/pytest -q -n auto --dist worksteal -m "slow and not gpu"

# Runs in the caller's own environment, which must hold PyTorch and this package.
test-gpu:
	$(PYTHON) -m pytest -q -m gpu

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".[$(EXTRAS)]"
	touch $@
