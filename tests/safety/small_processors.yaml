# What runs on each emulated microcontroller and DSP.
kernels:
  camera:
    inputs: {src: ushort}
    outputs: {dst: {type: uchar, channels: 3}}
    params: {table: {type: uchar, size: 256}}
    border: mirror
    scheme: double
    compute: |
      int raw = clamp(src, 64, 1023) - 64;
      int sides = (raw(-1,0) + raw(1,0) + 1) >> 1, ends = (raw(0,-1) + raw(0,1) + 1) >> 1;
      dst[0] = table[clamp((420 * (x & 1 ? sides : raw) - 110 * ends + 512) >> 10, 0, 255)];
      dst[1] = saturate(y & 1 ? raw : ends);
      dst[2] = abs(sides - ends) >> 2;
  requantised:
    inputs: {src: {type: char, channels: 3}, weight: {type: char, axes: [x]}}
    outputs: {dst: char}
    params: {multiplier: int, shift: int}
    border: clamp
    compute: dst = saturate(requantise(150 * src(0,1)[1] + weight * src[0] - 29 * src[2], multiplier, shift));
  longs:
    inputs: {src: uchar}
    outputs: {dst: long}
    compute: dst = row_sum(src) * x + max(row_prefix_sum(src), 1000);
  floats:
    inputs: {src: float}
    outputs: {dst: float}
    border: wrap
    compute: "dst = src < src(1,0) ? src * 1e-38f : src + src(0,1);"
  product: {op: gemm, type: char, shape: {n: 32, k: 16}}
  scaled: {op: scale, type: uchar}
  dense_layer:
    op: conv
    type: char
    output: char
    window: [3, 3]
    stride: [2, 1]
    padding: same
    zero_points: true
    shape: {channels: 7, filters: 6}
    inputs: {multiplier: {type: int, axes: [channel]}, residual: char}
    compute: dst = saturate(requantise(product, multiplier, -9) + residual);
  short_layer: {op: conv, type: uchar, window: [1, 1], shape: {width: 11, height: 10, channels: 32, filters: 8}}
  depthwise_layer:
    op: conv
    type: uchar
    window: [3, 3]
    dilation: [1, 2]
    groups: depthwise
    padding: same
    zero_points: true
    shape: {channels: 10, filters: 10}
  any_layer: {op: conv, type: [uchar, char], window: [3, 2], dilation: [1, 2], zero_points: true, local_memory: 12000}
  any_depthwise: {op: conv, type: char, window: [3, 3], groups: depthwise, zero_points: true, local_memory: 12000}
  tiled_product: {op: gemm, type: char, local_memory: 12000}
  smooth: {op: scale, type: uchar, antialias: true}
  far_apart: # in a scalar loop, which clang would turn into a gather whose step of 512 bytes does not encode
    inputs: {src: {type: int, channels: 32}}
    outputs: {dst: int}
    local_memory: 256
    compute: dst = src[3] + 1;
