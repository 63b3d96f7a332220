kernels:
  prepare:
    description: Resizes a picture, and normalises each channel.
    op: scale
    type: uchar
    channels: 3
    interpolation: bicubic
    antialias: true
    output: {type: float, channels: 3}
    params:
      mean: {type: float, size: 3}
      gain: {type: float, size: 3}
    compute: dst = (src - mean[channel]) * gain[channel];

  stem:
    op: conv
    type: float
    window: [7, 7]
    stride: [2, 2]
    padding: [3, 3, 3, 3]
    inputs: {bias: &bias {type: float, axes: [channel]}}
    compute: &relu dst = max(product + bias, 0);

  max_pool:
    inputs: {src: {type: float, channels: any, step: [2, 2]}}
    outputs: {dst: {type: float, channels: any}}
    border: clamp
    compute: |
      float peak = src;
      for (int j = -1; j <= 1; j++)
        for (int i = -1; i <= 1; i++) peak = max(peak, src(i, j));
      dst = peak;

  first_by_{S}:
    description: The first layer of a block.
    op: conv
    each: {S: [1, 2]}
    type: float
    window: [3, 3]
    stride: [S, S]
    padding: [1, 1, 1, 1]
    inputs: {bias: *bias}
    compute: *relu

  second:
    description: The second layer of a block, which adds the block's input.
    op: conv
    type: float
    window: [3, 3]
    padding: [1, 1, 1, 1]
    inputs: {bias: *bias, residual: float}
    compute: dst = max(product + bias + residual, 0);

  shortcut:
    description: Gives a block's input the shape of its output.
    op: conv
    type: float
    window: [1, 1]
    stride: [2, 2]
    inputs: {bias: *bias}
    compute: dst = product + bias;

  average:
    description: Of the rows, each of which is a pixel.
    inputs: {src: float}
    outputs: {dst: {type: float, axes: [x]}}
    compute: dst = column_sum(src) / height;

  logits:
    op: gemm
    type: float
    inputs: {bias: {type: float, axes: [x]}}
    compute: c = product + bias;

  softmax:
    inputs: {src: float}
    outputs: {dst: float}
    compute: |
      float e = exp(src - row_max(src));
      dst = e / row_sum(e);
