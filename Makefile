# make         set up .venv, generate, and run the example in C and OpenCL
# make test    run the tests; those that need clang or Oclgrind are skipped without them
# make lint    check the style, the types, and that out/ is up to date

PYTHON ?= python3
CFLAGS ?= -O2 -Wall -Wextra
BIN := .venv/bin

.PHONY: example generate test lint
.NOTPARALLEL: # two pips must not install at once

example: generate .venv/with-opencl
	mkdir -p build
	$(CC) -std=c11 $(CFLAGS) -DTTL_TARGET=c -Iout examples/invert/main.c -o build/invert
	build/invert
	$(BIN)/python examples/invert/run.py

generate: .venv/with-opencl
	$(BIN)/ttlgen generate specs -o out

test: .venv/with-test
	$(BIN)/pytest -n auto -ra

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/ttlgen generate specs -o out --check

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Installs one of the extras in pyproject.toml.
.venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
