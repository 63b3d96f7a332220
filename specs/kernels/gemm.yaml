kernels:
  gemm_{T}:
    op: gemm
    each: {T: [float, double, half, char, uchar]}
    type: T

  gemm_{N}x{N}:
    op: gemm
    description: For many small products, with no heap.
    each: {N: [8, 16]}
    type: float
    shape: {m: N, n: N, k: N}

  dense_relu:
    op: gemm
    description: A fully connected layer.
    type: float
    inputs: {bias: {type: float, axes: [x]}}
    compute: c = max(product + bias, 0);

  dense_quantised:
    op: gemm
    description: A fully connected layer on bytes, with a scale for each output channel.
    type: char
    output: char
    inputs: {bias: {type: int, axes: [x]}, scale: {type: float, axes: [x]}}
    params: {offset: int}
    compute: c = saturate(round((product + bias) * scale) + offset);
