include: [project.yaml]
kernels:
  brighten:
    inputs: {src: uchar}
    outputs: {dst: uchar}
    compute: dst = saturate(src + 100);
