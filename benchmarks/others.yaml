# Kernels that ttlgen does not ship, as users would write them.
kernels:
  median3:
    inputs: {src: uchar}
    outputs: {dst: uchar}
    border: clamp
    compute: |
      uchar low = min(min(src(0,-1), src), src(0,1)), high = max(max(src(0,-1), src), src(0,1));
      uchar mid = max(min(src(0,-1), src), min(max(src(0,-1), src), src(0,1)));
      uchar a = max(max(low(-1,0), low), low(1,0)), c = min(min(high(-1,0), high), high(1,0));
      uchar b = max(min(mid(-1,0), mid), min(max(mid(-1,0), mid), mid(1,0)));
      dst = max(min(a, b), min(max(a, b), c));

  erode5:
    inputs: {src: uchar}
    outputs: {dst: uchar}
    border: clamp
    compute: |
      uchar column = min(min(min(src(0,-2), src(0,-1)), min(src(0,1), src(0,2))), src);
      dst = min(min(min(column(-2,0), column(-1,0)), min(column(1,0), column(2,0))), column);

  dilate3_rgb:
    inputs: {src: {type: uchar, channels: 3}}
    outputs: {dst: {type: uchar, channels: 3}}
    border: clamp
    compute: |
      uchar most = 0;
      for (int j = -1; j <= 1; j++)
        for (int i = -1; i <= 1; i++) most = max(most, src(i, j));
      dst = most;

  laplacian:
    inputs: {src: uchar}
    outputs: {dst: short}
    border: mirror
    compute: dst = src(-1,0) + src(1,0) + src(0,-1) + src(0,1) - 4 * src;

  filter9:
    inputs: {src: float}
    outputs: {dst: float}
    params: {weights: {type: float, size: 81}}
    border: mirror
    compute: |
      float sum = 0;
      for (int j = 0; j < 9; j++)
        for (int i = 0; i < 9; i++) sum = fma(weights[9 * j + i], src(i - 4, j - 4), sum);
      dst = sum;

  swap_rgba:
    inputs: {src: {type: uchar, channels: 4}}
    outputs: {dst: {type: uchar, channels: 4}}
    compute: dst[0] = src[2]; dst[1] = src[1]; dst[2] = src[0]; dst[3] = src[3];

  difference:
    inputs: {a: uchar, b: uchar}
    outputs: {dst: uchar}
    compute: dst = abs(a - b);

  vignette:
    inputs: {src: uchar}
    outputs: {dst: uchar}
    compute: |
      float u = (float)x / width - 0.5f, v = (float)y / height - 0.5f;
      dst = saturate(src * (1 - u * u - v * v));

  gelu:
    inputs: {src: float}
    outputs: {dst: float}
    compute: dst = 0.5f * src * (1 + tanh(0.7978846f * (src + 0.044715f * src * src * src)));

  sigmoid:
    inputs: {src: float}
    outputs: {dst: float}
    compute: dst = 1 / (1 + exp(-src));

  row_mean:
    inputs: {src: float}
    outputs: {dst: {type: float, axes: [y]}}
    compute: dst = row_sum(src) / width;
