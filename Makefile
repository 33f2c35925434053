PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
HERE := not models and not containers and not extended
MADE := $(VENV)/.made
INSTALLED := $(VENV)/.installed

.PHONY: install demo bench certify lint test test-all test-containers test-extended test-models test-oldest

# Compiled here because, where PYTHONDONTWRITEBYTECODE is set, every command would do it again.
install: $(INSTALLED)
	@$(BIN)/python -m compileall -q src

$(MADE):
	.ci/make-venv $(PYTHON) $(VENV)
	touch $@

$(INSTALLED): pyproject.toml constraints.txt | $(MADE)
	.ci/install $(VENV) '.[dev]' --compile-bytecode
	touch $@

# Without the development tools.
$(BIN)/forge: pyproject.toml constraints.txt | $(MADE)
	.ci/install $(VENV) .
	touch $@

demo: $(BIN)/forge
	PYTHONDONTWRITEBYTECODE= $(BIN)/forge e2e bookshelf

bench: install
	$(BIN)/python benchmarks/targets.py
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/scale.py rate
	$(BIN)/python benchmarks/scale.py files
	$(BIN)/python benchmarks/scale.py window

certify: install
	$(BIN)/forge rules-lint bookshelf
	$(BIN)/forge certify bookshelf
	$(BIN)/forge rules-lint datasette
	$(BIN)/forge certify datasette
	$(BIN)/forge rules-lint ticketing
	$(BIN)/forge certify ticketing

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/forge lessons check --file LESSONS.md

# Drills measure latency, so they do not share the machine with tests that keep it busy.
test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m '$(HERE) and not drill'
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder -m '$(HERE) and drill and not alone'
	$(BIN)/pytest tests/ticketing -m '$(HERE) and alone'

test-all: test test-extended test-containers

# The slow tests, and what needs Ray, a browser, another harness or a real agent. Chromium comes from
# the system's packages. Each harness and agent is installed by its tests, into a folder of its own.
test-extended: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[ray]' playwright
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[identity]'
	@command -v chromium || command -v chromium-browser || command -v google-chrome || \
		{ test "$$(id -u)" = 0 && apt-get update -qq && apt-get install -qqy chromium; } || \
		{ echo 'The browser tests need Chromium: sudo apt-get install chromium' >&2; exit 1; }
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'extended and not alone' --ignore tests/mishaps
	$(BIN)/pytest -m 'extended and alone'
	$(BIN)/pytest --numprocesses 3 -m extended tests/mishaps

# On the oldest versions that pyproject.toml allows.
test-oldest: install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/oldest
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --no-deps pyproject.toml > $(VENV)/oldest/pins
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV)/oldest --constraint $(VENV)/oldest/pins --editable '.[dev]'
	$(VENV)/oldest/bin/pytest --numprocesses 2 --dist loadfile -m '$(HERE) and not alone'

# It starts a Docker daemon of its own where none answers, which takes root.
test-containers: install
	$(BIN)/pytest -m containers

test-models: $(INSTALLED)
	PYTHON=$(PYTHON) VENV=$(VENV) tests/real_models/run
