PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo certify lint test test-models

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/forge e2e bookshelf

certify: $(INSTALLED)
	$(BIN)/forge rules-lint bookshelf
	$(BIN)/forge certify bookshelf

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/forge lessons check --file LESSONS.md

test: lint
	$(BIN)/pytest --numprocesses 3 --dist loadfile

test-models: $(INSTALLED)
	PYTHON=$(PYTHON) VENV=$(VENV) tests/real_models/run
