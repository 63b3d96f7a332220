kernels:
  scale_bicubic_rgb:
    description: The filter of OpenCV's INTER_CUBIC.
    op: scale
    type: uchar
    channels: 3
    interpolation: bicubic

  antialias_{I}_rgb:
    description: The filter of Pillow's resize.
    op: scale
    each: {I: [bilinear, lanczos]}
    type: uchar
    channels: 3
    interpolation: I
    antialias: true
