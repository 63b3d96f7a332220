kernels:
  softmax_{T}:
    description: Softmax of `beta` times each row.
    each: {T: [half, float]}
    inputs: {src: T}
    outputs: {dst: T}
    params: {beta: float}
    compute: |
      float t = beta * src;
      float e = exp(t - row_max(t));
      dst = e * (1 / row_sum(e));

  log_softmax:
    description: The logarithm of the softmax of `beta` times each row.
    inputs: {src: float}
    outputs: {dst: float}
    params: {beta: float}
    compute: |
      float t = beta * src;
      float shifted = t - row_max(t);
      dst = shifted - log(row_sum(exp(shifted)));

  quantised_softmax:
    description: Softmax of quantised bytes, whose offset cancels. The output has scale 1/256 and offset 0.
    inputs: {src: uchar}
    outputs: {dst: uchar}
    params: {beta: float, scale: float}
    compute: |
      float t = beta * scale * src;
      float e = exp(t - row_max(t));
      dst = saturate(round(e * (256 / row_sum(e))));

  layer_norm:
    description: Gives each row mean 0 and variance 1, and then scales and shifts each column.
    inputs:
      src: float
      gamma: {type: float, axes: [x]}
      beta: {type: float, axes: [x]}
    outputs: {dst: float}
    params: {epsilon: float}
    compute: |
      float centred = src - row_sum(src) / width;
      float variance = row_sum(centred * centred) / width;
      dst = centred * rsqrt(variance + epsilon) * gamma + beta;
