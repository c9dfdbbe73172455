# Needs only Python 3.11 or newer. Pass options with ARGS, as in `make run ARGS="--port 9000"`.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: demo run test test-fast test-postgres bench lint install

demo: install
	@$(BIN)/threadboard demo $(ARGS)

run: install
	@$(BIN)/threadboard serve $(ARGS)

test: install
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

test-fast: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow and not hypothesis" $(ARGS)

test-postgres: install
	$(BIN)/python -m tests.support.services $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

bench: install
	$(BIN)/python -m tests.benchmarks.live $(ARGS)

# mypy and Django load the settings, which must not touch the developer's own data.
lint: export THREADBOARD_DATA_DIR := $(CURDIR)/.lint_cache
lint: export DATABASE_URL := sqlite:///$(CURDIR)/.lint_cache/threadboard.sqlite3
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/djlint templates --lint
	$(BIN)/lint-imports --no-logo
	$(BIN)/threadboard check --fail-level WARNING
	$(BIN)/threadboard makemigrations --check --dry-run

install: $(UV)
	@$(UV) sync --locked --quiet --compile-bytecode --python $(PYTHON)

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Threadboard needs Python 3.11 or newer. Name one with PYTHON=.")'
	@echo "Setting up in .tools and .venv; this happens once."
	@$(PYTHON) -m venv .tools
	@.tools/bin/pip install --quiet --disable-pip-version-check uv
