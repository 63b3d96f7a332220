kernels:
  bilateral:
    description: A bilateral filter over a disc of diameter 5.
    inputs: {src: uchar}
    outputs: {dst: uchar}
    params: {sigma_colour: float, sigma_space: float}
    border: mirror
    compute: |
      float colour = -0.5f / (sigma_colour * sigma_colour), space = -0.5f / (sigma_space * sigma_space);
      float change = 0, total = 1;
      for (int j = 0; j <= 2; j++)
        for (int i = -2; i <= 2; i++)
          if ((j > 0 || i > 0) && i * i + j * j <= 4) {
            // Two neighbours give each other the same weight, so half the disc is enough.
            float gap = src(i,j) - src;
            float weight = exp(gap * gap * colour + (i * i + j * j) * space);
            change += weight * gap + weight(-i,-j) * (src(-i,-j) - src);
            total += weight + weight(-i,-j);
          }
      dst = saturate(src + change / total);

  canny:
    description: Canny's detector up to hysteresis, on |gx| + |gy|. It gives 2 for a strong edge, 1 for a weak one, and else 0.
    inputs: {src: uchar}
    outputs: {dst: uchar}
    params: {low: short, high: short}
    border: clamp
    functions: |
      const int TAN_22_5 = 13573;  // times 2^15
      bool is_peak(int m, int gx, int gy) {
        int flat = abs(gx) * TAN_22_5 >> 15;
        if (abs(gy) <= flat) return m > m(-1,0) && m >= m(1,0);
        if (abs(gy) > flat + 2 * abs(gx)) return m > m(0,-1) && m >= m(0,1);
        return m > ((gx ^ gy) < 0 ? max(m(1,-1), m(-1,1)) : max(m(-1,-1), m(1,1)));
      }
    compute: |
      int smooth = src(-1,0) + 2 * src + src(1,0), slope = src(1,0) - src(-1,0);
      int gx = slope(0,-1) + 2 * slope + slope(0,1), gy = smooth(0,1) - smooth(0,-1);
      int magnitude = abs(gx) + abs(gy);
      dst = magnitude > low && is_peak(magnitude, gx, gy) ? 1 + (magnitude > high) : 0;

  bayer_to_rgb:
    description: |
      A camera's pipeline for a sensor of 10 bits, whose top left block is red, green over green, blue: black level,
      bilinear demosaic, colour matrix and tone curve. The matrix includes white balance, by rows and times 256.
      The curve has the output for every fourth linear value, and is interpolated.
    inputs: {src: ushort}
    outputs: {dst: {type: uchar, channels: 3}}
    params: {black: ushort, matrix: {type: short, size: 9}, curve: {type: uchar, size: 256}}
    border: mirror
    functions: |
      int blend(int a, int b, int quarters) { return a + ((b - a) * quarters + 2 >> 2); }
    compute: |
      int raw = clamp(src - black, 0, 1023);
      int sides = raw(-1,0) + raw(1,0), ends = raw(0,-1) + raw(0,1);
      int across = (sides + 1) >> 1, down = (ends + 1) >> 1;
      int cross = (sides + ends + 2) >> 2, corners = (sides(0,-1) + sides(0,1) + 2) >> 2;
      bool odd_x = x & 1, odd_y = y & 1;
      int r = odd_y ? (odd_x ? corners : down) : (odd_x ? across : raw);
      int g = odd_x == odd_y ? cross : raw;
      int b = odd_y ? (odd_x ? raw : across) : (odd_x ? down : corners);
      int mixed = matrix[3 * channel] * r + matrix[3 * channel + 1] * g + matrix[3 * channel + 2] * b;
      int linear = clamp((mixed + 128) >> 8, 0, 1023);
      dst = blend(curve[linear >> 2], curve[(linear >> 2) + 1], linear & 3);

  box:
    description: The mean of a square of 2 * radius + 1 elements a side.
    inputs: {src: uchar}
    outputs: {dst: uchar}
    params: {radius: uchar}
    border: mirror
    compute: |
      int side = 2 * radius + 1, sum = 0;
      for (int j = -radius; j <= radius; j++)
        for (int i = -radius; i <= radius; i++) sum += src(i,j);
      dst = saturate((float)sum / (side * side));

  stereo:
    description: Block matching. It gives the first disparity with the smallest sum of absolute differences over 9 x 9.
    inputs: {left: uchar, right: uchar}
    outputs: {dst: uchar}
    params: {disparities: uchar}
    border: clamp
    compute: |
      ushort best = 65535;
      dst = 0;
      for (int d = 0; d < disparities; d++) {
        int cost = abs(left - right(-d,0)), across = 0, sum = 0;
        for (int i = -4; i <= 4; i++) across += cost(i,0);
        for (int j = -4; j <= 4; j++) sum += across(0,j);
        if (sum < best) best = sum, dst = d;
      }
