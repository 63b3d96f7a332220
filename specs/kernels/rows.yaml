kernels:
  softmax_{T}:
    description: Softmax of `beta` times each row.
    each: {T: [half, float]}
    inputs: {src: T}
    outputs: {dst: T}
    params: {beta: float}
    compute: |
      // Subtract before scaling, or large values would round their differences away.
      float sign = copysign(1.0f, beta);
      float e = exp(beta * (src - sign * row_max(sign * src)));
      dst = e * (1 / row_sum(e));

  log_softmax:
    description: The logarithm of the softmax of `beta` times each row.
    inputs: {src: float}
    outputs: {dst: float}
    params: {beta: float}
    compute: |
      float sign = copysign(1.0f, beta);
      float shifted = beta * (src - sign * row_max(sign * src));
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
      // The rounding error of a large mean could exceed the row's spread, so first move the row to 0.
      float shifted = src - row_max(src);
      float centred = shifted - row_sum(shifted) / width;
      float variance = row_sum(centred * centred) / width;
      dst = centred * rsqrt(variance + epsilon) * gamma + beta;
