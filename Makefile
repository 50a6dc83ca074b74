PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint types lit pytest test-gpu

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
	$(BIN)/pytest -q -n auto -m "not gpu"

# Runs in the caller's own environment, which must hold PyTorch and this package.
test-gpu:
	$(PYTHON) -m pytest -q -m gpu

# The `cuda` extra has Linux wheels only; its ptxas checks kernels on machines with no GPU.
$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".[dev$(if $(filter Linux,$(shell uname -s)),$(COMMA)cuda)]"
	touch $@

COMMA := ,
