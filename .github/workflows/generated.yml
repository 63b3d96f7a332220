# Fails if out/ has stale, missing or leftover files. The log holds the diff, and the command that mends them.
name: Generated files

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install ttlgen
        run: pip install . # in your own project, install a fixed version
      - name: Check
        run: ttlgen generate specs -o out --check
