PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint install broker soak bench

demo: .venv/installed
	$(BIN)/regimed demo

test: lint
	$(BIN)/pytest

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The demo touches every kernel, so later commands start without compiling.
install: .venv/installed
	@echo "Compiling the kernels, which takes about a minute the first time."
	@REGIMED_HTTP__LISTEN=127.0.0.1:0 $(BIN)/regimed demo --seconds 0 >/dev/null

broker: .venv/installed
	$(BIN)/python -m deploy.broker

soak: .venv/dev
	$(BIN)/python -m tests.soak

bench: .venv/bench
	$(BIN)/python -m benchmarks

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/dev: .venv/installed
	$(INSTALL) '.[dev]'
	touch $@

.venv/bench: .venv/dev
	$(INSTALL) '.[bench]'
	$(BIN)/pip install --quiet --no-deps TINTOlib==1.3.1  # it pins old libraries, and runs with ours
	touch $@
