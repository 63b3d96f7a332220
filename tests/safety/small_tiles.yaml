# A new gcc warned of an overflow when it could not see that a tile's rows fit their line buffers.
targets: [c]
plain: true
kernels:
  small_tile_{W}:
    each: {W: [1, 2, 5]}
    inputs: {src: short}
    outputs: {dst: short}
    scheme: simplex
    tile: [W, 1]
    compute: |
      int rises = src(0,1) > src(0,-1);
      dst = rises(-1,0) + rises(1,0);
