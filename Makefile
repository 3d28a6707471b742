PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FLOORS := $(VENV)/floors
# Compiling every module of every package takes longer than installing them, and few are imported.
# Those are compiled once, on import.
INSTALL := install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo compiled test lint floors benchmarks

demo: $(VENV)/.product
	$(BIN)/rootward demo

test: $(VENV)/.tools
	$(BIN)/pytest -q -n 2 --dist worksteal

# Once, so that each worker of the tests need not.
compiled: $(VENV)/.tools
	$(BIN)/rootward demo --out $(VENV)/demo > /dev/null

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The demo and the tests of reading and saving, on the oldest versions that pyproject.toml allows.
floors: export NUMBA_CACHE_DIR = $(FLOORS)/compiled
floors:
	$(PYTHON) -m venv $(FLOORS)
	grep -oE '[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/>/=/' > $(FLOORS)/floors.txt
	$(FLOORS)/bin/pip $(INSTALL) --constraint $(FLOORS)/floors.txt --editable '.[eeg]' \
		edfio eeglabio hypothesis openpyxl polars pytest
	$(FLOORS)/bin/rootward discover --help > /dev/null
	$(FLOORS)/bin/rootward demo --out $(FLOORS)/demo
	$(FLOORS)/bin/pytest -q --disable-warnings tests/io tests/results tests/views/test_eeg_figures.py

benchmarks: $(VENV)/.tools
	$(BIN)/python benchmarks/run.py
	$(BIN)/python benchmarks/eeg.py
	$(BIN)/python benchmarks/eeg.py bands regions windows --trials 100 --peer

$(VENV)/.product: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip $(INSTALL) --constraint constraints.txt --editable .
	touch $@

$(VENV)/.tools: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip $(INSTALL) --constraint constraints.txt --editable '.[dev]'
	touch $@ $(VENV)/.product
