targets: [c]
engine: {header: thread_dma.h, start: dma_start, wait: dma_wait}
kernels:
  sharpen:
    inputs: {src: uchar}
    outputs: {dst: uchar}
    border: clamp
    scheme: double
    tile: [256, 64]
    compute: |
      int column = src(0,-1) + 2 * src + src(0,1);
      dst = saturate(2 * src - ((column(-1,0) + 2 * column + column(1,0) + 8) >> 4));
