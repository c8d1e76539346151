PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# One more than there are cores, since many tests wait for a process.
WORKERS ?= $(shell $(PYTHON) -c "import os; print(os.cpu_count() + 1)")

.PHONY: run test test-programs lint benchmarks notebooks

run: $(VENV)/.core
	$(BIN)/dilog ui --demo

test: $(VENV)/.test
	$(BIN)/pytest -n $(WORKERS) --dist loadfile -m "not programs"

test-programs: $(VENV)/.test
	$(BIN)/pytest -n auto --dist loadfile -m programs

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(VENV)/.test
	$(BIN)/python -m benchmarks

notebooks: $(VENV)/.test
	$(BIN)/python notebooks/renew.py

# The pip that comes with Python 3.11 needs minutes to resolve s3fs; a current one needs seconds.
$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade pip

$(VENV)/.core: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

$(VENV)/.test: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[test]"
	touch $@

$(VENV)/.lint: $(VENV)/.test
	$(BIN)/python -m pip install --quiet --editable ".[lint]"
	touch $@
