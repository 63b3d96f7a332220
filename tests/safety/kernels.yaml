# One kernel for each way of scheduling.
kernels:
  staged:
    inputs: {src: uchar}
    outputs: {dst: uchar}
    params: {gain: float}
    border: mirror
    compute: |
      int column = src(0,-1) + 2 * src + src(0,1);
      dst = saturate(gain * (column(-1,0) + column(1,0)));
  buffered:
    inputs: {src: char}
    outputs: {dst: long}
    border: wrap
    scheme: simplex
    compute: dst = (src(-1,1) + x * 3000000000) / (src(2,0) - y);
  swept:
    inputs: {src: half}
    outputs: {dst: half}
    compute: |
      float e = exp(src - row_max(src));
      dst = e / row_sum(e);
  product: {op: gemm, type: char}
  copied: {op: copy, type: uchar}
  padded: {op: pad, type: short, border: mirror}
  scaled: {op: scale, type: uchar}
