PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench demo live install test lint faults constraints

demo: .venv/core
	$(BIN)/mobtree simulate --users 400 --days 14 --kind dense --out out/city.csv.gz
	$(BIN)/mobtree run out/city.csv.gz --period-days 7 --max-leaves 12 --out out/demo

live: .venv/core
	$(BIN)/python deploy/live

install: .venv/all

test: .venv/all
	deploy/prerequisites
	$(BIN)/pytest --numprocesses 3 --dist loadfile

lint: .venv/all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

faults: .venv/all
	deploy/prerequisites
	$(BIN)/python -m benchmarks.faults

bench: .venv/all .venv/rivals/ready
	$(BIN)/python -m benchmarks.throughput
	$(BIN)/python -m benchmarks.commands

.venv/rivals/ready: benchmarks/rivals/requirements.txt
	$(PYTHON) -m venv .venv/rivals
	.venv/rivals/bin/pip install --quiet --requirement $<
	@touch $@

constraints: .venv/all
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/all: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[evaluate,pandas,dev]'
	@touch $@ .venv/core
