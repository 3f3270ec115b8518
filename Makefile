PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The tests start hundreds of processes, which should not each compile what they import.
unexport PYTHONDONTWRITEBYTECODE
# One more than there are CPUs, since some tests mostly wait.
WORKERS ?= $(shell n=$$(nproc); echo $$((n < 4 ? n + 1 : 4)))

.PHONY: sweep test lint clean

sweep: $(VENV)/.has-base
	$(BIN)/perfprint sweep $(ARGS)

test: $(VENV)/.has-test
	$(BIN)/pytest --numprocesses=$(WORKERS) --dist=loadfile $(ARGS)

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10))' || \
		{ echo "perfprint needs Python 3.10 or newer: make PYTHON=/path/to/python3"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet $(PIP_FLAGS) --editable .
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet $(PIP_FLAGS) --editable '.[$*]'
	@touch $@ $(VENV)/.has-base

clean:
	rm -rf $(VENV) dist .hypothesis .mypy_cache .pytest_cache .ruff_cache
