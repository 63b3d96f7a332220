kernels:
  max_pool_nhwc:
    description: The maximum of each 3 x 3 window, in steps of 2, as at the start of a ResNet.
    inputs: {src: {type: float, channels: any, step: [2, 2]}}
    outputs: {dst: {type: float, channels: any}}
    border: clamp
    compute: |
      float peak = -INFINITY;
      for (int j = -1; j <= 1; j++)
        for (int i = -1; i <= 1; i++) peak = max(peak, src(i, j));
      dst = peak;

  average_pool_nhwc:
    description: The rounded mean of each 2 x 2 block.
    inputs: {src: {type: uchar, channels: any, step: [2, 2]}}
    outputs: {dst: {type: uchar, channels: any}}
    border: clamp
    compute: dst = (src + src(1,0) + src(0,1) + src(1,1) + 2) >> 2;
