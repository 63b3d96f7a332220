kernels:
  conv3x3_relu:
    op: conv
    description: A convolutional layer.
    type: float
    window: [3, 3]
    padding: same
    inputs: {bias: {type: float, axes: [channel]}}
    compute: dst = max(product + bias, 0);

  depthwise_quantised:
    op: conv
    description: A depthwise layer on bytes, with the results of LiteRT's reference kernel.
    type: char
    output: char
    window: [3, 3]
    groups: depthwise
    padding: same
    zero_points: true
    inputs:
      bias: {type: int, axes: [channel]}
      multiplier: {type: int, axes: [channel]}
      shift: {type: int, axes: [channel]}
    params: {dst_zero: int}
    compute: dst = saturate(requantise(product + bias, multiplier, shift) + dst_zero);
