PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
HERE := not models and not containers and not extended
INSTALLED := $(VENV)/.installed

.PHONY: install demo bench certify lint test test-models

# Compiled here because, where PYTHONDONTWRITEBYTECODE is set, every command would do it again.
install: $(INSTALLED)
	@$(BIN)/python -m compileall -q src

$(INSTALLED): pyproject.toml constraints.txt
	.ci/make-venv $(PYTHON) $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/forge e2e bookshelf

bench: install
	$(BIN)/python benchmarks/drills.py
	$(BIN)/python benchmarks/throughput.py

certify: install
	$(BIN)/forge rules-lint bookshelf
	$(BIN)/forge certify bookshelf

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/forge lessons check --file LESSONS.md

# Drills measure latency, so they do not share the machine with tests that keep it busy.
test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m '$(HERE) and not drill'
	$(BIN)/pytest --numprocesses 3 --dist loadfile -m '$(HERE) and drill'

test-models: $(INSTALLED)
	PYTHON=$(PYTHON) VENV=$(VENV) tests/real_models/run
