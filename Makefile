PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

OLDEST_PYAV := 15.0.0
OLDEST_PYAV_FOLDER := .venv/pyav-$(OLDEST_PYAV)

.PHONY: install torch minio firefox search-model demo review ui test test-slow test-oldest-pyav lint bench bench-peers interop

demo: .venv/installed
	$(BIN)/robo-assets demo --home data/demo

install: .venv/installed

torch: .venv/installed
	$(INSTALL) -e .

review: demo
	$(BIN)/robo-assets review --home data/demo

ui: demo
	$(BIN)/robo-assets ui --home data/demo

# The tests of buckets run against it, and skip without it.
minio: .venv/minio/bin/minio
.venv/minio/bin/minio: | $(BIN)/python
	$(call from-conda-forge,minio,minio-server)

firefox: .venv/firefox/bin/geckodriver
.venv/firefox/bin/geckodriver: | $(BIN)/python
	$(call from-conda-forge,firefox,firefox geckodriver)

from-conda-forge = @if conda=$$(command -v micromamba || command -v mamba || command -v conda); then \
		"$$conda" create --yes --quiet --prefix "$$PWD/.venv/$(1)" --override-channels --channel conda-forge $(2); \
	else echo "$(1) is not installed, as that needs micromamba, mamba or conda."; fi

# The tests of search load it from the Hub's cache, and skip without it. It takes 816 MB.
search-model: .venv/installed-all
	@$(BIN)/python -m robo_assets_tests.search.download_model \
		|| echo "The model for search was not downloaded, so the tests that need it will skip."

# Tests start many processes, and where Python may write no bytecode each would compile all anew.
test: .venv/installed-all minio search-model
	$(BIN)/python -m compileall -q robo_assets
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder -m "not slow"

test-slow: .venv/installed-all minio firefox search-model
	$(BIN)/pytest -m slow

# lerobot pins an old PyAV, whose scaler and decoders behave differently.
test-oldest-pyav: .venv/installed-all $(OLDEST_PYAV_FOLDER)
	PYTHONPATH=$(OLDEST_PYAV_FOLDER) $(BIN)/python -c 'import av; assert av.__version__ == "$(OLDEST_PYAV)"'
	PYTHONPATH=$(OLDEST_PYAV_FOLDER) $(BIN)/pytest -n 2 robo_assets_tests/formats/video robo_assets_tests/loaders/test_pictures.py robo_assets_tests/sources/bags/test_exporting.py

lint: .venv/installed-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/installed-all minio
	$(BIN)/python -m benchmarks

# lerobot, and above it in an environment of their own, more tools to measure against.
bench-peers:
	interop/run --collect-only --quiet
	.venv-lerobot/bin/python -m venv --system-site-packages .venv-peers
	.venv-peers/bin/python -m pip install --quiet forge-robotics==0.2.0 lerobot-lancedb==0.3.1 'macrodata-refiner[mcap,video]==0.3.9' \
		tensorflow-cpu 'tensorflow-datasets==4.9.10' importlib_resources

interop:
	interop/run

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=/path/to/python")'
	$(PYTHON) -m venv .venv

$(OLDEST_PYAV_FOLDER): | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --target $@ av==$(OLDEST_PYAV)

# PyTorch brings gigabytes of CUDA libraries, and only the loaders need it.
.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, without PyTorch. 'make torch' adds it."
	@$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
		| grep -v '^torch' > .venv/requirements.txt
	$(INSTALL) -r .venv/requirements.txt
	$(INSTALL) --no-deps -e .
	@touch $@

# Replay needs only robosuite's meshes. Its opencv-python would overwrite our headless OpenCV.
.venv/installed-all: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, with every extra."
	$(INSTALL) -e '.[dask,search,sim,torchcodec,dev]'
	$(INSTALL) --no-deps robosuite
	@touch .venv/installed $@
