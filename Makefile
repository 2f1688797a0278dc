# The first of these that is a supported version builds .venv.
PYTHON ?= python3.11 python3.12 python3.13 python3.14 python3
EXTRAS := train,endpoint,score,simulate,speech,publish,s3
CONSTRAINTS := constraints.txt
PORT ?= 8000
HOST ?= 127.0.0.1
BIN := .venv/bin
SOURCE := deixis frontend judgment webhooks annotation paraphrase modeling marketplaces releases simulations crowd jobs projects simulator formats testkit benchmarks manage.py
CATALOGUES := $(wildcard frontend/locale/*/LC_MESSAGES/django.po)
# Django's settings make a data folder; checks should not leave one where `deixis serve` would look.
SCRATCH := DEIXIS_DATA_DIR=.cache/data

.PHONY: install install-app demo quick quick-tests test lint messages constraints

# Deixis with the development tools.
install: .venv/installed,$(EXTRAS),dev

# Deixis alone.
install-app: .venv/installed,$(EXTRAS)

# The file's name lists the extras that were asked for. An installation with the tools serves for the demo too.
.venv/installed%: pyproject.toml $(CONSTRAINTS) | $(BIN)/pip
	@echo "Installing. The first time this takes a few minutes, mostly for PyTorch."
	@# The pip that comes with Python 3.11 takes twice as long.
	$(BIN)/pip install --quiet "pip>=25.3,<26"
	extras=$$($(BIN)/python -m deixis.platforms "$*") && \
		$(BIN)/pip install --quiet --prefer-binary --constraint $(CONSTRAINTS) $(PIP_OPTIONS) --editable ".$${extras:+[$$extras]}"
	touch $@ .venv/installed,$(EXTRAS)

$(BIN)/pip:
	@for python in $(PYTHON); do \
		if $$python -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null; then \
			echo "$$python -m venv .venv"; exec $$python -m venv .venv; \
		fi; \
	done; \
	echo "Deixis needs Python 3.11 to 3.14, and found none as: $(PYTHON). Try: make PYTHON=/path/to/python3.11" >&2; exit 1

demo: install-app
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

# Records the versions in .venv. PyTorch's own build chooses its CUDA libraries, and has a suffix such as +cpu.
# The tested versions of three packages have no build for some Macs, where pip takes the newest one that has.
constraints:
	versions=$$($(BIN)/pip freeze --all --exclude-editable --exclude pip) && { \
		echo "# The versions that the tests ran with. \`make constraints\` writes this file."; \
		echo "$$versions" | sed -E -e '/^(nvidia-|cuda-|triton=)/d' -e 's/\+.*//' \
			-e 's/^(cryptography|google-re2|onnxruntime)==.*/&; sys_platform != "darwin"/'; } >constraints.txt
