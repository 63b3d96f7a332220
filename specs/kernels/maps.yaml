kernels:
  rgb_to_grey:
    description: Luma by the weights of BT.601, in 15-bit fixed point.
    inputs: {src: {type: uchar, channels: 3}}
    outputs: {dst: uchar}
    compute: dst = (9798 * src[0] + 19235 * src[1] + 3735 * src[2] + 16384) >> 15;

  select_{T}:
    description: Takes `a` where the condition is not zero, and `b` elsewhere.
    each: {T: [uchar, float]}
    inputs: {condition: uchar, a: T, b: T}
    outputs: {dst: T}
    compute: |
      dst = condition ? a : b;

  cast_{FROM}_to_{TO}:
    description: Converts to the nearest {TO}, with ties to even.
    each: {FROM: [int, float], TO: [uchar, half]}
    inputs: {src: FROM}
    outputs: {dst: TO}
    compute: dst = saturate(src);

  quantise:
    description: Reals to bytes, with ties away from zero.
    inputs: {src: float}
    outputs: {dst: uchar}
    params: {scale: float, offset: int}
    compute: dst = saturate(round(src / scale) + offset);

  dequantise:
    description: Bytes to the reals that they stand for.
    inputs: {src: uchar}
    outputs: {dst: float}
    params: {scale: float, offset: int}
    compute: dst = (src - offset) * scale;

  lookup:
    description: Replaces each byte by its entry in a table.
    inputs: {src: uchar}
    outputs: {dst: uchar}
    params: {table: {type: uchar, size: 256}}
    compute: dst = table[src];
