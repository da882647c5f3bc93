PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test test-full lint bench browser micropython pico setup

demo: .venv/base
	$(BIN)/hebbfuse demo

test: .venv/dev
	$(BIN)/pytest -n auto -m "not full" -rs

test-full: .venv/dev
	$(BIN)/pytest -n auto -m full -rs

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: .venv/dev
	$(BIN)/python tools/bench/host.py

browser:
	command -v chromium || (apt-get update && apt-get install --yes --no-install-recommends chromium fonts-dejavu-core)

micropython: .venv/base
	$(BIN)/python tools/get_micropython.py

pico: .venv/base
	$(BIN)/pip install --quiet -e ".[pico]"
	$(BIN)/python tools/get_pico.py

setup: .venv/dev

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/dev: .venv/base
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@
