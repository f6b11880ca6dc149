PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Tests spend much of their time waiting for other processes.
WORKERS ?= $(shell echo $$((2 * $$(getconf _NPROCESSORS_ONLN))))
# Without stored bytecode, every worker compiles all the tests anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint snapshots interop vscode test-vscode jetbrains test-jetbrains test-machines bench soak

run: .venv/installed
	@$(BIN)/codewave $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal -q $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict codewave
	$(BIN)/lint-imports

snapshots: .venv/installed-dev
	$(BIN)/pytest -q tests/tui --snapshot-update

interop: .venv/installed-dev
	tests/interop/run.sh
	tests/interop/agents/run.sh $(ARGS)

vscode:
	editors/vscode/build.sh

test-vscode: .venv/installed-dev
	editors/vscode/test.sh

jetbrains:
	editors/jetbrains/build.sh "$(IDE)"

test-jetbrains: .venv/installed-dev
	editors/jetbrains/test.sh $(ARGS)

test-machines: .venv/installed-dev
	tests/machines/apart.sh $(BIN)/pytest -q tests/machines $(ARGS)

bench: .venv/installed-dev
	$(BIN)/python -m tests.benchmarks $(ARGS)

soak: .venv/installed-dev
	$(BIN)/python -m tests.soak $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP_INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP_INSTALL) --editable '.[dev]'
	@touch $@ .venv/installed
