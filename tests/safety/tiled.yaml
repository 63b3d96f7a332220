# Operators that work on tiles. Their budgets are tight, so that small arrays take many.
targets: [c]
engine: {header: thread_dma.h, start: dma_start, wait: dma_wait}
kernels:
  quantised: &quantised
    op: conv
    type: char
    output: char
    window: [3, 3]
    padding: same
    zero_points: true
    shape: {channels: 8, filters: 12}
    local_memory: 14000
    inputs:
      bias: {type: int, axes: [channel]}
      multiplier: {type: int, axes: [channel]}
      shift: {type: int, axes: [channel]}
    params: {dst_zero: int}
    compute: dst = saturate(requantise(product + bias, multiplier, shift) + dst_zero);
  depthwise: {<<: *quantised, groups: depthwise, stride: [2, 2], shape: {}}
  parted: {<<: *quantised, window: [1, 1], shape: {width: 13, height: 9, channels: 70, filters: 72}}
  grouped:
    op: conv
    type: float
    groups: 3
    window: [2, 3]
    dilation: [2, 1]
    padding: [1, 0, 4, 2]
    plain: true
    local_memory: 12000
    inputs: {residual: float, gain: {type: float, axes: []}}
    compute: dst = product + residual * gain;
  floats: {op: gemm, type: float, plain: true, local_memory: 12000}
  bytes:
    op: gemm
    type: [uchar, char]
    zero_points: true
    output: char
    local_memory: 20000
    inputs: {bias: {type: int, axes: [x]}}
    compute: c = saturate((product + bias + 999 * (x - y) + width) >> 9);
  bilinear: {op: scale, type: uchar, channels: 3, border: mirror, local_memory: 12000}
  area: {op: scale, type: uchar, interpolation: area, local_memory: 9000}
  placed:
    op: scale
    type: short
    channels: 2
    planar: true
    interpolation: nearest
    sampling: corners
    local_memory: 7000
    compute: dst = src + 3 * x + y - width + 2 * height;
  cubic: {op: scale, type: float, interpolation: bicubic, border: {constant: 3}, plain: true, local_memory: 5000}
  smooth: {op: scale, type: uchar, interpolation: lanczos, antialias: true, local_memory: 34000}
  copied: {op: copy, type: short, local_memory: 5000}
  mirrored: {op: pad, type: uchar, channels: 3, border: mirror, rank: 3, local_memory: 4096}
  filled: {op: pad, type: float, channels: 2, planar: true, border: {constant: -2.5}, plain: true, local_memory: 4096}
  stretched:
    inputs: {src: uchar}
    outputs: {dst: uchar}
    local_memory: 9000
    compute: dst = src - row_min(src);
  summed:
    inputs: {src: {type: uchar, channels: 2, planar: true}, weights: {type: short, axes: [x]}}
    outputs: {dst: {type: int, axes: [y, z], channels: 2}}
    border: mirror
    local_memory: 16000
    compute: dst = row_sum(src(-1,0) * weights + y) + height + z;
  normalised:
    inputs: {src: float}
    outputs: {dst: float, peaks: {type: float, axes: [x]}}
    params: {fill: float}
    border: {constant: fill}
    local_memory: 16000
    compute: dst = src(0,-1) - total_min(src(1,2)); peaks = column_max(src);
  counted:
    inputs: {src: {type: uchar, step: [2, 2]}}
    outputs: {counts: {type: uint, size: 16}, sums: uint}
    border: mirror
    plain: true
    local_memory: 9000
    compute: counts[src(1,1) / 16] += y; sums = column_prefix_sum(src);
  pooled:
    inputs: {src: {type: char, channels: any}}
    outputs: {dst: {type: int, axes: [channel]}}
    local_memory: 9000
    compute: dst = total_sum(src) + width;
