PYTHON ?= $(shell command -v python3.11 || command -v python3)
PORT ?= 8000
HOST ?= 127.0.0.1
BIN := .venv/bin
SOURCE := deixis frontend judgment webhooks annotation paraphrase modeling marketplaces releases simulations crowd jobs projects simulator formats testkit benchmarks manage.py
CATALOGUES := $(wildcard frontend/locale/*/LC_MESSAGES/django.po)
# Django's settings make a data folder; checks should not leave one where `deixis serve` would look.
SCRATCH := DEIXIS_DATA_DIR=.cache/data

.PHONY: install demo quick quick-tests test lint messages

install: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Deixis needs Python 3.11. Try: make PYTHON=/path/to/python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing. The first time this takes a few minutes, mostly for PyTorch."
	@# The pip that comes with Python 3.11 takes twice as long.
	$(BIN)/pip install --quiet "pip>=25.3,<26"
	$(BIN)/pip install --quiet $(PIP_OPTIONS) --editable ".[train,simulate,speech,publish,s3,dev]"
	touch $@

demo: install
	exec $(BIN)/deixis demo --host $(HOST) --port $(PORT)

# The tests import a small part of what is installed, PyTorch above all, and compile that part as they go.
test: PIP_OPTIONS = --no-compile
test: install
	$(BIN)/python -m tests.everywhere $(ARGS)

# Lint and, beside it, every test that needs no server, browser, torch or renderer.
quick: install
	@$(MAKE) --no-print-directory --jobs 2 --keep-going --output-sync lint quick-tests

quick-tests: install
	$(BIN)/python -m tests.everywhere --quick $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(SCRATCH) $(BIN)/mypy $(SOURCE)
	$(BIN)/lint-imports

# After changing text that workers see: updates every catalogue and compiles it. Needs GNU gettext.
messages: install
	$(SCRATCH) $(BIN)/deixis makemessages --all --no-location --no-obsolete --no-wrap --ignore 'build' --ignore 'tests' --ignore 'testkit'
	for po in $(CATALOGUES); do msgfmt --check --statistics --output-file $${po%.po}.mo $$po || exit; done
