- id: ttlgen-check
  name: generated files are up to date
  description: Fails on stale, missing or leftover files. Give the specs and the output folder in `args`.
  entry: ttlgen generate --check
  args: [specs, -o, out]
  language: python
  pass_filenames: false
  always_run: true # a commit that only deletes a spec has no files to match
