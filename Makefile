# Each target installs what it needs into .venv first.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: demo test lint browser postgres

demo: .venv/base.installed
	$(BIN)/covey demo

test: .venv/dev.installed browser postgres
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests that open a page skip without Chromium; only root can install it.
browser:
	@if ! command -v chromium >/dev/null && command -v apt-get >/dev/null && [ "$$(id -u)" = 0 ]; then \
		apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null; \
	fi

# The tests of exported SQL start their own PostgreSQL server, and skip without its programs.
postgres:
	@if ! ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 && command -v apt-get >/dev/null && [ "$$(id -u)" = 0 ]; then \
		apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends postgresql >/dev/null; \
	fi

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base.installed: pyproject.toml | $(BIN)/pip
	$(PIP) --editable .
	@touch $@

# torch goes first and by version: left to the resolver, it is the newest release of several GB.
.venv/dev.installed: pyproject.toml | $(BIN)/pip
	$(PIP) torch==2.13.0
	$(PIP) --editable '.[dev]'
	@touch $@ .venv/base.installed
