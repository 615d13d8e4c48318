# Every target creates the virtual environment if needed. That takes only Python 3.15 or newer: make PYTHON=python3.15 run
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
CHECK_PYTHON = $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null || { \
	echo "flakebot needs Python 3.15 or newer, but '$(PYTHON) --version' says: $$($(PYTHON) --version 2>&1)"; \
	echo "Install a newer one and name it, as in: make PYTHON=python3.15 $(MAKECMDGOALS)"; exit 1; } >&2

export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: help run demo test lint constraints

help:
	@echo "make run          start the service"
	@echo "make demo         watch it work against a fake GitHub"
	@echo "make test         run the tests; with ARGS=--servers, on PostgreSQL and Redis"
	@echo "make lint         check style, types and import contracts"
	@echo "make constraints  pin the newest dependencies in constraints.txt"

run: $(INSTALLED)
	$(BIN)/flakebot serve $(ARGS)

demo: $(INSTALLED)
	$(BIN)/flakebot demo $(ARGS)

# The tests start hundreds of processes, which need the bytecode cache. In alphabetical order, the slow files run first.
test: $(INSTALLED)
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Resolved in an empty environment, so that nothing installed by hand is pinned.
constraints:
	@$(CHECK_PYTHON)
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	$(PYTHON) -m venv "$$scratch" && \
	"$$scratch/bin/python" -m pip install --quiet --no-compile --editable '.[dev]' && \
	"$$scratch/bin/python" -m pip list --format=freeze --exclude-editable --exclude pip --exclude setuptools > "$$scratch/pins" && \
	cp "$$scratch/pins" constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	@$(BIN)/python -m pip --version >/dev/null 2>&1 || { $(CHECK_PYTHON) && $(PYTHON) -m venv $(VENV); }
	@echo "Installing flakebot and its dependencies in $(VENV) ..."
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
