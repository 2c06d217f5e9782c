# `make demo` and `make test` set up everything that they need, inside this folder and
# the user's cache folder.

PYTHON ?= python3
VENV := .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
# uv installs in seconds, but does not read pip's configuration. Where it fails, pip takes over.
install = uv pip install --quiet --python $(VENV)/bin/python $(1) || pip install --quiet $(1)

.PHONY: demo quick test prerequisites build tools lint-python test-python up bench clean
.NOTPARALLEL:

demo: build
	pqmeter demo

test: prerequisites build tools lint-python lint-c test-c test-peers test-python

# The linters, and a minute of the tests that need no server.
QUICK_TESTS := analysis store tests/analysis/test_verdicts.py tests/reports/test_gates.py \
    tests/ingest/test_parse.py tests/ingest/test_tables.py tests/ingest/test_tools.py \
    tests/store/test_counting.py tests/adoption tests/lab/test_scenario.py tests/lab/test_plan.py
quick: build tools lint-python
	clang-format --dry-run --Werror $(C_FILES)
	pytest --quiet --numprocesses 2 --dist loadfile $(QUICK_TESTS)

prerequisites:
	@bash tests/prerequisites.sh

build: $(VENV)/.created
	@echo "Building pqmeter. The first build compiles liboqs, and takes a minute or two." >&2
	@OPENSSL_ROOT_DIR="$$(bash probes/choose-openssl.sh)" && export OPENSSL_ROOT_DIR && \
	    { $(call install,--no-build-isolation --editable .); }

tools: $(VENV)/.created
	@$(call install,--requirement requirements-dev.txt)

lint-python:
	ruff check
	ruff format --check
	mypy
	lint-imports

test-python:
	pytest --numprocesses 3 --dist loadfile

up: build
	pqmeter up

bench: build tools test-peers
	for script in bench/*_speed.py bench/link_accuracy.py; do python $$script || exit; done
	python -m bench.broker_restarts
	python -m bench.soak
	python -m bench.calibration

clean:
	rm -rf build $(VENV)

$(VENV)/.created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	    { echo "pqmeter needs Python 3.11 or later. Name one: make PYTHON=python3.11" >&2; exit 1; }
	@$(PYTHON) -m venv $(VENV) || \
	    { echo "Python's venv module is missing. On Debian: sudo apt-get install python3-venv" >&2; exit 1; }
	@$(VENV)/bin/python -m pip install --quiet uv
	@$(call install,scikit-build-core cmake ninja)
	@touch $@

-include probes/probes.mk
