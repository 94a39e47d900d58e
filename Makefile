PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TORCH := torch==2.16.0

.PHONY: quickstart demo test lint

quickstart: $(VENV)/.installed
	$(BIN)/python -m s2s_normalization.quickstart

demo: $(VENV)/.installed
	$(BIN)/s2s-hub demo --train

test: $(VENV)/.browser node_modules/.installed
	$(BIN)/python -m pytest

lint: $(VENV)/.installed-dev node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npm run --silent lint

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "s2s-hub needs Python 3.14 or newer: try make PYTHON=python3.14")'
	$(PYTHON) -m venv $(VENV)
	@echo "Installing the packages. The first time, this takes a few minutes."
	$(BIN)/python -m pip install --quiet $(TORCH) --editable .
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet $(TORCH) --editable '.[dev]'
	@touch $@

# The web export's libraries, for the browser tests, and the JavaScript linter and type checker.
node_modules/.installed: package-lock.json
	npm ci --no-audit --no-fund
	@touch $@

# The tests drive Chromium: the one on the PATH, else Debian's where that can be installed, else Playwright's own.
$(VENV)/.browser: $(VENV)/.installed-dev
	command -v chromium || { [ -f /etc/debian_version ] && [ "$$(id -u)" = 0 ] && apt-get update -qq \
		&& apt-get install -y -qq chromium; } || $(BIN)/playwright install --only-shell chromium
	@touch $@
