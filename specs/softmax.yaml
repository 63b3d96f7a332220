kernels:
  softmax:
    description: Softmax along each row.
    inputs: {src: float}
    outputs: {dst: float}
    compute: |
      float e = exp(src - row_max(src));
      dst = e * (1 / row_sum(e));
