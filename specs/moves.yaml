# The views with which C programs describe a copy. The kernels that copy are in kernels/moves.yaml.
kernels:
  views: {op: views}
