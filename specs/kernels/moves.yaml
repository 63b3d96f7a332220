kernels:
  copy_{T}:
    op: copy
    each: {T: [uchar, half, float, long]}
    type: T

  pad_{B}_{T}:
    op: pad
    each: {B: [zero, clamp, mirror, wrap], T: [uchar, float]}
    type: T
    border: B

  pad_rgb:
    description: The grey frame that detectors put around a picture.
    op: pad
    type: uchar
    channels: 3
    border: {constant: 114}

  pad_volume: {op: pad, type: half, rank: 3}
