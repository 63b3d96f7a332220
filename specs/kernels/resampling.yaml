kernels:
  nv12_to_rgb:
    description: Video-range BT.601 to RGB, in 13-bit fixed point.
    inputs:
      luma: uchar
      chroma: {type: uchar, channels: 2, step: [1/2, 1/2]}
    outputs: {dst: {type: uchar, channels: 3}}
    border: clamp
    compute: |
      int grey = 9539 * max(luma - 16, 0) + 4096;
      int u = chroma[0] - 128, v = chroma[1] - 128;
      dst[0] = saturate((grey + 13075 * v) >> 13);
      dst[1] = saturate((grey - 3209 * u - 6660 * v) >> 13);
      dst[2] = saturate((grey + 16525 * u) >> 13);

  max_pool_{T}:
    description: The largest of each 2 x 2 block.
    each: {T: [uchar, float]}
    inputs: {src: {type: T, step: [2, 2]}}
    outputs: {dst: T}
    border: clamp
    compute: dst = max(max(src, src(1,0)), max(src(0,1), src(1,1)));

  pyramid_down:
    description: The next level of a Gaussian pyramid, by a 5 x 5 binomial blur.
    inputs: {src: {type: uchar, step: [2, 2]}}
    outputs: {dst: uchar}
    border: mirror
    compute: |
      // An input's offsets count its own elements, and a stage's count the output's.
      int even = src(0,-2) + src(0,2) + 4 * (src(0,-1) + src(0,1)) + 6 * src;
      int odd = src(1,-2) + src(1,2) + 4 * (src(1,-1) + src(1,1)) + 6 * src(1,0);
      dst = (even(-1,0) + even(1,0) + 4 * (odd(-1,0) + odd) + 6 * even + 128) >> 8;

  demosaic:
    description: Bilinear interpolation of a Bayer mosaic whose top left block is red, green over green, blue.
    inputs: {src: uchar}
    outputs: {dst: {type: uchar, channels: 3}}
    border: mirror
    compute: |
      int sides = src(-1,0) + src(1,0), ends = src(0,-1) + src(0,1);
      uchar across = (sides + 1) >> 1, down = (ends + 1) >> 1;
      uchar cross = (sides + ends + 2) >> 2, corners = (ends(-1,0) + ends(1,0) + 2) >> 2;
      bool odd_x = x & 1, odd_y = y & 1;
      dst[0] = odd_y ? (odd_x ? corners : down) : (odd_x ? across : src);
      dst[1] = odd_x == odd_y ? cross : src;
      dst[2] = odd_y ? (odd_x ? src : across) : (odd_x ? down : corners);
