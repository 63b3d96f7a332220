# meson setup build && meson compile -C build && build/demo
project('demo', 'c', meson_version: '>=0.60', default_options: ['c_std=c11', 'buildtype=release'])

specs = {'brighten': files('specs/brighten.yaml'), 'slope': files('specs/slope.yaml')}
subdir('kernels')

executable('demo', 'main.c', dependencies: kernels)
