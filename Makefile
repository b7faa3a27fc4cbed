PYTHON ?= python3
BIN := .venv/bin
# The release that the tests were run on. They need only its CPU build.
TORCH ?= torch==2.13.0

.PHONY: demo test lint docs release-check

demo: .venv/.plain
	$(BIN)/jointlabel demo

test: .venv/.dev
	$(BIN)/pytest -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/sphinx-build -q -W docs build/docs

release-check: .venv/.dev
	.ci/check-installs
	.ci/check-oldest

.venv/.plain: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev,dask,embed,fine-tune]" $(TORCH)
	touch $@ .venv/.plain
