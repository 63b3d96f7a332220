kernels:
  sobel3:
    description: Both 3 x 3 Sobel gradients. Values that grow to the right or downwards give positive results.
    inputs: {src: uchar}
    outputs: {gx: short, gy: short}
    border: clamp
    compute: |
      int smooth = src(0,-1) + 2 * src + src(0,1);
      int slope = src(0,1) - src(0,-1);
      gx = smooth(1,0) - smooth(-1,0);
      gy = slope(-1,0) + 2 * slope + slope(1,0);

  sobel5:
    description: Both 5 x 5 Sobel gradients.
    inputs: {src: uchar}
    outputs: {gx: short, gy: short}
    border: clamp
    compute: |
      int smooth = src(0,-2) + src(0,2) + 4 * (src(0,-1) + src(0,1)) + 6 * src;
      int slope = src(0,2) - src(0,-2) + 2 * (src(0,1) - src(0,-1));
      gx = smooth(2,0) - smooth(-2,0) + 2 * (smooth(1,0) - smooth(-1,0));
      gy = slope(-2,0) + slope(2,0) + 4 * (slope(-1,0) + slope(1,0)) + 6 * slope;

  sobel7:
    description: Both 7 x 7 Sobel gradients.
    inputs: {src: uchar}
    outputs: {gx: int, gy: int}
    border: clamp
    compute: |
      int smooth = src(0,-3) + src(0,3) + 6 * (src(0,-2) + src(0,2)) + 15 * (src(0,-1) + src(0,1)) + 20 * src;
      int slope = src(0,3) - src(0,-3) + 4 * (src(0,2) - src(0,-2)) + 5 * (src(0,1) - src(0,-1));
      gx = smooth(3,0) - smooth(-3,0) + 4 * (smooth(2,0) - smooth(-2,0)) + 5 * (smooth(1,0) - smooth(-1,0));
      gy = slope(-3,0) + slope(3,0) + 6 * (slope(-2,0) + slope(2,0)) + 15 * (slope(-1,0) + slope(1,0)) + 20 * slope;

  scharr:
    description: Both Scharr gradients.
    inputs: {src: uchar}
    outputs: {gx: short, gy: short}
    border: clamp
    compute: |
      int smooth = 3 * (src(0,-1) + src(0,1)) + 10 * src;
      int slope = src(0,1) - src(0,-1);
      gx = smooth(1,0) - smooth(-1,0);
      gy = 3 * (slope(-1,0) + slope(1,0)) + 10 * slope;

  magnitude:
    description: The length of the 3 x 3 Sobel gradient.
    inputs: {src: uchar}
    outputs: {dst: float}
    border: clamp
    compute: |
      int smooth = src(0,-1) + 2 * src + src(0,1);
      int slope = src(0,1) - src(0,-1);
      float gx = smooth(1,0) - smooth(-1,0);
      float gy = slope(-1,0) + 2 * slope + slope(1,0);
      dst = sqrt(gx * gx + gy * gy);

  harris:
    description: Harris's corner response over 3 x 3 blocks, scaled as OpenCV scales it.
    inputs: {src: uchar}
    outputs: {dst: float}
    params: {k: float}
    border: clamp
    compute: |
      int smooth = src(0,-1) + 2 * src + src(0,1);
      int slope = src(0,1) - src(0,-1);
      float gx = smooth(1,0) - smooth(-1,0);
      float gy = slope(-1,0) + 2 * slope + slope(1,0);
      float xx = gx * gx, xy = gx * gy, yy = gy * gy;

      // Sums over the block: down its columns, and then across.
      float xx3 = xx(0,-1) + xx + xx(0,1), xy3 = xy(0,-1) + xy + xy(0,1), yy3 = yy(0,-1) + yy + yy(0,1);
      float a = xx3(-1,0) + xx3 + xx3(1,0), b = xy3(-1,0) + xy3 + xy3(1,0), c = yy3(-1,0) + yy3 + yy3(1,0);
      const float scale = 1.0f / (4 * 3 * 255);
      dst = (a * c - b * b - k * ((a + c) * (a + c))) * (scale * scale * scale * scale);
