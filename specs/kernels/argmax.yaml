kernels:
  argmax:
    description: The first column of each row's maximum. It skips NaN, and gives -1 if the row has nothing else.
    inputs: {src: float}
    outputs: {dst: {type: long, axes: [y]}}
    compute: dst = row_argmax(src);
