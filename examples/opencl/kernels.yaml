targets: [opencl]
kernels:
  rise:
    description: How much brighter each pixel is than the one above it.
    inputs: {src: uchar}
    outputs: {dst: short}
    compute: dst = src - src(0,-1);
