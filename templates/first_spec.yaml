# Write the C and OpenCL:         ttlgen generate THIS_FILE -o generated
# Compile it, and check it runs:  ttlgen verify THIS_FILE --target c
kernels:
  blur:
    description: A 3 x 3 Gaussian blur of a grey image.
    inputs: {src: uchar}
    outputs: {dst: uchar}
    border: clamp
    compute: |
      // This is C, for one element of dst. src(dx, dy) and column(dx, dy) are neighbours.
      int column = src(0,-1) + 2 * src + src(0,1);
      dst = (column(-1,0) + 2 * column + column(1,0) + 8) / 16;
