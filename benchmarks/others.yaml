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

  filter11:
    inputs: {src: float}
    outputs: {dst: float}
    params: {weights: {type: float, size: 121}}
    border: mirror
    compute: |
      float sum = 0;
      for (int j = 0; j < 11; j++)
        for (int i = 0; i < 11; i++) sum = fma(weights[11 * j + i], src(i - 5, j - 5), sum);
      dst = sum;

  filter15:
    inputs: {src: float}
    outputs: {dst: float}
    params: {weights: {type: float, size: 225}}
    border: mirror
    compute: |
      float sum = 0;
      for (int j = 0; j < 15; j++)
        for (int i = 0; i < 15; i++) sum = fma(weights[15 * j + i], src(i - 7, j - 7), sum);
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

  box5:
    inputs: {src: uchar}
    outputs: {dst: uchar}
    border: mirror
    compute: |
      int column = src(0,-2) + src(0,-1) + src + src(0,1) + src(0,2);
      dst = (column(-2,0) + column(-1,0) + column + column(1,0) + column(2,0) + 12) / 25;

  separable7:
    inputs: {src: float}
    outputs: {dst: float}
    params: {taps: {type: float, size: 7}}
    border: mirror
    compute: |
      float down = 0;
      for (int j = 0; j < 7; j++) down = fma(taps[j], src(0, j - 3), down);
      float column = down, across = 0;
      for (int i = 0; i < 7; i++) across = fma(taps[i], column(i - 3, 0), across);
      dst = across;

  outline:
    inputs: {src: uchar}
    outputs: {dst: uchar}
    border: clamp
    compute: |
      uchar low = min(min(src(0,-1), src), src(0,1)), high = max(max(src(0,-1), src), src(0,1));
      dst = max(max(high(-1,0), high), high(1,0)) - min(min(low(-1,0), low), low(1,0));

  sharpen_rgb:
    inputs: {src: {type: uchar, channels: 3}}
    outputs: {dst: {type: uchar, channels: 3}}
    border: mirror
    compute: dst = saturate(5 * src - src(-1,0) - src(1,0) - src(0,-1) - src(0,1));

  halve_ushort:
    inputs: {src: {type: ushort, step: [2, 2]}}
    outputs: {dst: ushort}
    compute: dst = (src + src(1,0) + src(0,1) + src(1,1) + 2) >> 2;

  threshold:
    inputs: {src: uchar}
    outputs: {dst: uchar}
    params: {level: uchar}
    compute: |
      dst = src > level ? 255 : 0;

  blend_rgb:
    inputs: {a: {type: uchar, channels: 3}, b: {type: uchar, channels: 3}}
    outputs: {dst: {type: uchar, channels: 3}}
    params: {share: float}
    compute: dst = saturate(share * a + (1 - share) * b);

  rgb_to_ycrcb:
    inputs: {src: {type: uchar, channels: 3}}
    outputs: {dst: {type: uchar, channels: 3}}
    compute: |
      int luma = (4899 * src[0] + 9617 * src[1] + 1868 * src[2] + 8192) >> 14;
      dst[0] = luma;
      dst[1] = saturate((((src[0] - luma) * 11682 + 8192) >> 14) + 128);
      dst[2] = saturate((((src[2] - luma) * 9241 + 8192) >> 14) + 128);

  drop_alpha:
    inputs: {src: {type: uchar, channels: 4}}
    outputs: {dst: {type: uchar, channels: 3}}
    compute: dst[0] = src[0]; dst[1] = src[1]; dst[2] = src[2];

  rgb_to_bgra:
    inputs: {src: {type: uchar, channels: 3}}
    outputs: {dst: {type: uchar, channels: 4}}
    compute: dst[0] = src[2]; dst[1] = src[1]; dst[2] = src[0]; dst[3] = 255;

  camera:
    description: Black level, bilinear demosaic, colour matrix and gamma table, from a sensor of 10 bits.
    inputs: {src: ushort}
    outputs: {dst: {type: uchar, channels: 3}}
    params: {table: {type: uchar, size: 256}}
    border: mirror
    compute: |
      int raw = clamp(src, 64, 1023) - 64;
      int sides = raw(-1,0) + raw(1,0), ends = raw(0,-1) + raw(0,1);
      int across = (sides + 1) >> 1, down = (ends + 1) >> 1;
      int cross = (sides + ends + 2) >> 2, corners = (ends(-1,0) + ends(1,0) + 2) >> 2;
      bool odd_x = x & 1, odd_y = y & 1;
      int r = odd_y ? (odd_x ? corners : down) : (odd_x ? across : raw);
      int g = odd_x == odd_y ? cross : raw;
      int b = odd_y ? (odd_x ? raw : across) : (odd_x ? down : corners);
      dst[0] = table[clamp((420 * r - 110 * g - 37 * b + 512) >> 10, 0, 255)];
      dst[1] = table[clamp((390 * g - 70 * r - 47 * b + 512) >> 10, 0, 255)];
      dst[2] = table[clamp((410 * b - 15 * r - 122 * g + 512) >> 10, 0, 255)];

  row_peak:
    inputs: {src: uchar}
    outputs: {dst: {type: uchar, axes: [y]}}
    compute: dst = row_max(src);

  rms_norm:
    inputs: {src: float, gamma: {type: float, axes: [x]}}
    outputs: {dst: float}
    compute: dst = src * rsqrt(row_sum(src * src) / width + 1e-5f) * gamma;

  flat_histogram:
    description: It is timed on a picture of one grey level.
    inputs: {src: uchar}
    outputs: {counts: {type: uint, size: 256}}
    compute: counts[src] += 1;

  column_sums:
    inputs: {src: float}
    outputs: {dst: {type: float, axes: [x]}}
    compute: dst = column_sum(src);

  total:
    inputs: {src: float}
    outputs: {dst: {type: float, axes: []}}
    compute: dst = total_sum(src);

  stretch:
    inputs: {src: float}
    outputs: {dst: float}
    compute: dst = (src - total_min(src)) / (total_max(src) - total_min(src));

  warp_affine_rgb:
    inputs: {src: {type: uchar, channels: 3}}
    outputs: {dst: {type: uchar, channels: 3}}
    params: {m: {type: float, size: 6}}
    compute: dst = saturate(src.linear(m[0] * x + (m[1] * y + m[2]), m[3] * x + (m[4] * y + m[5])));

  prefix_sum_uchar:
    inputs: {src: uchar}
    outputs: {dst: uint}
    compute: dst = row_prefix_sum(src);

  prefix_sum_float:
    inputs: {src: float}
    outputs: {dst: float}
    compute: dst = row_prefix_sum(src);
