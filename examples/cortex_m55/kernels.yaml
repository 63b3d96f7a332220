# The kernels run one after another, and share one scratchpad.
targets: [c]
engine: {header: dma.h, start: dma_start, wait: dma_wait}
kernels:
  front_end:
    description: Black level, bilinear demosaic, colour matrix and tone curve, from a sensor of 10 bits.
    inputs: {src: ushort}
    outputs: {dst: {type: char, channels: 3}}
    params: {curve: {type: char, size: 256}}
    border: mirror
    local_memory: &scratchpad 32768
    schedule: {c: {word: 2}} # fewer shuffles, which Helium lacks
    functions: |
      int level(int mixed) { return clamp((mixed + 512) >> 10, 0, 255); }
    compute: |
      int raw = clamp(src, 64, 1023) - 64;
      int sides = raw(-1,0) + raw(1,0), ends = raw(0,-1) + raw(0,1);
      int across = (sides + 1) >> 1, down = (ends + 1) >> 1;
      int cross = (sides + ends + 2) >> 2, corners = (ends(-1,0) + ends(1,0) + 2) >> 2;
      bool odd_x = x & 1, odd_y = y & 1;
      int r = odd_y ? (odd_x ? corners : down) : (odd_x ? across : raw);
      int g = odd_x == odd_y ? cross : raw;
      int b = odd_y ? (odd_x ? raw : across) : (odd_x ? down : corners);
      dst[0] = curve[level(420 * r - 110 * g - 37 * b)];
      dst[1] = curve[level(390 * g - 70 * r - 47 * b)];
      dst[2] = curve[level(410 * b - 15 * r - 122 * g)];

  resize: {op: scale, type: char, channels: 3, local_memory: *scratchpad}

  dense:
    op: conv
    type: char
    output: char
    window: [3, 3]
    stride: [2, 2]
    padding: same
    shape: {width: 48, height: 48, channels: 3, filters: 8}
    zero_points: true
    local_memory: *scratchpad
    inputs: &per_filter
      bias: {type: int, axes: [channel]}
      multiplier: {type: int, axes: [channel]}
      shift: {type: int, axes: [channel]}
    params: {dst_zero: int}
    compute: &requantised dst = saturate(requantise(product + bias, multiplier, shift) + dst_zero);

  depthwise:
    op: conv
    type: char
    output: char
    window: [3, 3]
    groups: depthwise
    padding: same
    shape: {width: 24, height: 24, channels: 8, filters: 8}
    zero_points: true
    local_memory: *scratchpad
    inputs: *per_filter
    params: {dst_zero: int}
    compute: *requantised
