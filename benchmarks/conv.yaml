# Sizes are left to run time, as they are for the peer.
kernels:
  float_{K}_{S}_{G}:
    op: conv
    each: &layers {K: [1, 3, 7], S: [1, 2], G: [1, depthwise]}
    type: float
    window: [K, K]
    stride: [S, S]
    groups: G
    padding: same
    inputs: {bias: {type: float, axes: [channel]}}
    compute: dst = clamp(product + bias, 0, 6);

  char_{K}_{S}_{G}:
    op: conv
    each: *layers
    type: char
    output: char
    window: [K, K]
    stride: [S, S]
    groups: G
    padding: same
    zero_points: true
    inputs:
      bias: &each_filter {type: int, axes: [channel]}
      multiplier: *each_filter
      shift: *each_filter
    params: {dst_zero: int}
    compute: dst = saturate(requantise(product + bias, multiplier, shift) + dst_zero);
