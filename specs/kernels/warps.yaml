# Each of these says where in `src` an element of `dst` comes from, so the two may differ in size.
kernels:
  remap:
    description: The bilinear sample at the column u and the row v.
    inputs: {src: uchar, u: float, v: float}
    outputs: {dst: uchar}
    compute: dst = saturate(src.linear(u, v));

  remap_rgb:
    description: The bilinear sample at the column u and the row v.
    inputs: {src: {type: uchar, channels: 3}, u: float, v: float}
    outputs: {dst: {type: uchar, channels: 3}}
    compute: dst = saturate(src.linear(u, v));

  warp_affine:
    description: m is the 2 x 3 matrix from dst's positions to src's.
    inputs: {src: uchar}
    outputs: {dst: uchar}
    params: {m: {type: float, size: 6}}
    compute: dst = saturate(src.linear(m[0] * x + (m[1] * y + m[2]), m[3] * x + (m[4] * y + m[5])));

  warp_perspective:
    description: m is the 3 x 3 homography from dst's positions to src's.
    inputs: {src: uchar}
    outputs: {dst: uchar}
    params: {m: {type: float, size: 9}}
    compute: |
      float scale = 1 / (m[6] * x + (m[7] * y + m[8]));
      float u = m[0] * x + (m[1] * y + m[2]), v = m[3] * x + (m[4] * y + m[5]);
      dst = saturate(src.linear(u * scale, v * scale));

  undistort:
    description: Removes a lens's radial (k) and tangential (p) distortion. f is its focal length, and c its centre.
    inputs: {src: uchar}
    outputs: {dst: uchar}
    params: {fx: float, fy: float, cx: float, cy: float, k1: float, k2: float, p1: float, p2: float, k3: float}
    compute: |
      float a = (x - cx) * (1 / fx), b = (y - cy) * (1 / fy), r2 = a * a + b * b;
      float gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + a * (2 * p2) + 2 * p1 * b;
      dst = saturate(src.linear(cx + fx * (a * gain + p2 * r2), cy + fy * (b * gain + p1 * r2)));

  embedding:
    description: For each id, that row of the table. An id outside the table gives zeros.
    inputs: {table: float, ids: {type: int, axes: [y]}}
    outputs: {dst: float}
    compute: dst = table.at(x, ids);
