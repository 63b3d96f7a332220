kernels:
  edges:
    description: The strength of edges in a grey image, from its Sobel gradients.
    inputs: {src: uchar}
    outputs: {dst: uchar}
    params: {gain: float}
    border: clamp
    compute: |
      // Down the columns first, and then along the rows.
      int smooth = src(0,-1) + 2 * src + src(0,1);
      int slope = src(0,1) - src(0,-1);
      int gx = smooth(1,0) - smooth(-1,0);
      int gy = slope(-1,0) + 2 * slope + slope(1,0);
      dst = saturate(gain * (abs(gx) + abs(gy)));
