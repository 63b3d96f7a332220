# Turn this on with `make hooks`. It runs the checkout's own ttlgen.
repos:
  - repo: local
    hooks:
      - id: ttlgen-check
        name: generated files are up to date
        entry: .venv/bin/ttlgen generate --check specs -o out
        language: system
        pass_filenames: false
        always_run: true
