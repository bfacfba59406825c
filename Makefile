PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint install broker soak bench

demo: install
	$(BIN)/regimed demo

test: lint
	$(BIN)/pytest

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

broker: install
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

.venv/bench: .venv/installed
	$(INSTALL) '.[bench]'
	touch $@
