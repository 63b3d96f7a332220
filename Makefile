# make            set up .venv, generate, and run the example in C and OpenCL
# make test       run most tests; those that need a tool which .ci/run installs are skipped without it
# make test-slow  run the other tests, which build a great deal: build systems, sanitizers and other processors
# make opencl     install PoCL into .venv, unless an OpenCL device works already
# make lint       check the style, the types, and that out/ is up to date
# make hooks      check out/ before each commit
# make reference  build build/reference/index.html from the headers in out/, with Doxygen

PYTHON ?= python3
CFLAGS ?= -O2 -Wall -Wextra
BIN := .venv/bin

.PHONY: example generate opencl test test-slow lint hooks reference
.NOTPARALLEL: # two pips must not install at once

example: generate opencl
	mkdir -p build
	$(CC) -std=c11 $(CFLAGS) -DTTL_TARGET=c -Iout examples/invert/main.c -o build/invert
	build/invert
	$(BIN)/python examples/invert/run.py

generate: .venv/with-opencl
	$(BIN)/ttlgen generate specs -o out

opencl: .venv/with-opencl
	$(BIN)/ttlgen install-opencl .venv/pocl

test: .venv/with-test opencl
	$(BIN)/pytest -n auto -ra -m "not slow"

test-slow: .venv/with-test opencl
	$(BIN)/pytest -n auto -ra -m slow

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/ttlgen generate specs -o out --check

hooks: .venv/with-test
	$(BIN)/pre-commit install

reference:
	mkdir -p build
	doxygen docs/Doxyfile

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Installs one of the extras in pyproject.toml.
.venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
