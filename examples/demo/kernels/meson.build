# Makes the dependency `kernels` from `specs`. Meson wants a target's outputs in the folder of its meson.build, and
# ttlgen writes kernels into kernels/: hence this folder's name, and the `..` below.
fs = import('fs')
ttlgen = find_program('ttlgen')

sources = []
headers = []
foreach name, spec : specs
  query = [ttlgen, 'generate', spec, '-o', '.']

  # The specs decide which files there are. Reading one makes Meson configure again when it changes.
  foreach input : run_command(query, '--list-inputs', check: true).stdout().strip().split('\n')
    fs.read(input)
  endforeach
  outputs = []
  foreach path : run_command(query, '--list', check: true).stdout().split()
    outputs += fs.name(path)
  endforeach

  generated = custom_target(
    name,
    input: spec,
    output: outputs,
    depfile: name + '.d',
    command: [ttlgen, 'generate', '@INPUT@', '-o', '@OUTDIR@/..', '--depfile', '@DEPFILE@'],
  )
  foreach file : generated.to_list()
    if file.full_path().endswith('.c')
      sources += file
    elif file.full_path().endswith('.h')
      headers += file
    endif
  endforeach
endforeach

library = static_library(
  'kernels',
  sources,
  headers,
  c_args: ['-ffp-contract=off', '-fno-math-errno'],
  dependencies: [dependency('openmp', required: false), meson.get_compiler('c').find_library('m', required: false)],
)
kernels = declare_dependency(link_with: library, sources: headers, include_directories: '..')
