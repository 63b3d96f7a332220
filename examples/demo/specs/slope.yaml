include: [project.yaml]
kernels:
  slope:
    inputs: {src: uchar}
    outputs: {dst: short}
    border: clamp
    compute: dst = src(1,0) - src;
