kernels:
  scale_{I}_{T}:
    op: scale
    each: {I: [nearest, bilinear, area], T: [uchar, float]}
    type: T
    interpolation: I

  scale_{T}:
    op: scale
    each: {T: [short, ushort, half]}
    type: T

  scale_{I}_rgb:
    op: scale
    each: {I: [nearest, bilinear, area]}
    type: uchar
    channels: 3
    interpolation: I

  scale_quantised:
    description: Resizes bytes that stand for (q - offset) * scale. The ratio is the input's scale over the output's.
    op: scale
    type: uchar
    params: {input_offset: int, ratio: float, output_offset: int}
    compute: dst = saturate(round((src - input_offset) * ratio) + output_offset);

  preprocess:
    description: Resizes HWC bytes, normalises each channel, and stores CHW floats, in one pass.
    op: scale
    type: uchar
    channels: 3
    output: {type: float, channels: 3, planar: true}
    params:
      mean: {type: float, size: 3}
      gain: {type: float, size: 3}
    compute: dst = (src - mean[channel]) * gain[channel];
