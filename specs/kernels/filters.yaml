kernels:
  gaussian3:
    description: A 3 x 3 binomial blur.
    inputs: {src: uchar}
    outputs: {dst: uchar}
    border: mirror
    compute: &gaussian3 |
      int column = src(0,-1) + 2 * src + src(0,1);
      dst = (column(-1,0) + 2 * column + column(1,0) + 8) >> 4;

  gaussian3_rgb:
    description: The same blur for each channel of an interleaved image.
    inputs: {src: {type: uchar, channels: 3}}
    outputs: {dst: {type: uchar, channels: 3}}
    border: mirror
    compute: *gaussian3

  gaussian5:
    description: A 5 x 5 binomial blur.
    inputs: {src: uchar}
    outputs: {dst: uchar}
    border: mirror
    compute: |
      int column = src(0,-2) + src(0,2) + 4 * (src(0,-1) + src(0,1)) + 6 * src;
      dst = (column(-2,0) + column(2,0) + 4 * (column(-1,0) + column(1,0)) + 6 * column + 128) >> 8;

  box3:
    description: The mean of each 3 x 3 block, rounded to nearest.
    inputs: {src: uchar}
    outputs: {dst: uchar}
    border: mirror
    compute: |
      int column = src(0,-1) + src + src(0,1);
      dst = (column(-1,0) + column + column(1,0) + 4) / 9;

  unsharp:
    description: Sharpens by adding `amount` times what a 5 x 5 binomial blur removes.
    inputs: {src: uchar}
    outputs: {dst: uchar}
    params: {amount: float}
    border: mirror
    compute: |
      int column = src(0,-2) + src(0,2) + 4 * (src(0,-1) + src(0,1)) + 6 * src;
      int blurred = (column(-2,0) + column(2,0) + 4 * (column(-1,0) + column(1,0)) + 6 * column + 128) >> 8;
      dst = saturate(src + amount * (src - blurred));

  seven_point:
    description: A 3D stencil, with one weight for the centre and one for its six neighbours.
    inputs: {src: float}
    outputs: {dst: float}
    params: {centre: float, side: float}
    compute: |
      float around = src(-1,0,0) + src(1,0,0) + src(0,-1,0) + src(0,1,0) + src(0,0,-1) + src(0,0,1);
      dst = centre * src + side * around;

  depthwise3:
    description: A 3 x 3 correlation of each plane with nine weights of its own, in rows from the top left.
    inputs:
      src: float
      weights: {type: float, channels: 9, axes: [z]}
    outputs: {dst: float}
    compute: |
      float sum = 0;
      for (int j = 0; j < 3; j++)
        for (int i = 0; i < 3; i++)
          sum += weights[3 * j + i] * src(i - 1, j - 1);
      dst = sum;
