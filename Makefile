PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo ui test lint bench interop

demo: .venv/installed
	$(BIN)/robo-assets demo --home data/demo

ui: demo
	$(BIN)/robo-assets ui --home data/demo

test: .venv/installed-all
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/installed-all
	$(BIN)/python -m benchmarks

interop:
	interop/run

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=/path/to/python")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. The first time takes some minutes, most of them for PyTorch."
	$(INSTALL) -e .
	@touch $@

.venv/installed-all: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, with every extra."
	$(INSTALL) -e '.[dask,torchcodec,dev]'
	@touch .venv/installed $@
