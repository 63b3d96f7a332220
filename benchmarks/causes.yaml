# Why cases of the scoreboard lose. The first entry that matches a case explains it.
# `builds` and `work` are patterns for the whole of those columns. `under_microseconds` limits an entry to short cases.

- builds: gpu
  work: gemm_(half|char), .*
  cause: cuBLAS uses the tensor cores, and ttlgen does not.

- builds: gpu
  work: (row_mean|softmax|layer_norm), (1048576x2|67108864x1)
  cause: A few long rows take a launch, and are read once, for each round of reductions.

- builds: gpu
  work: .*
  under_microseconds: 20
  cause: The kernel is shorter than its launch, so the case compares OpenCL's launch with PyTorch's.

- builds: pocl
  work: .*
  under_microseconds: 100
  cause: A launch wakes PoCL's threads and waits for them, which takes tens of microseconds. The peers are plain calls.

- builds: pocl
  work: dense_quantised, .*|.* on char, .*
  cause: PoCL builds for a processor without an 8-bit dot product, which XNNPACK uses, and each call is a launch.

- builds: (?!gpu).*
  work: .*, 1x262144
  cause: ttlgen copies each row of one element by itself. Halide knows the width, and compiles away the work along a row.

- builds: (?!gpu).*
  work: (\w*softmax|layer_norm|row_\w+), (16|24|48|63)x\d+
  cause: Each round of reductions costs a row a loop and the joining of its lanes, which is more than its few elements. Halide knows the width.

- builds: (?!gpu).*
  work: (sobel3|gaussian3\w*|median3|filter9), (16|24|48|63)x\d+
  cause: A stencil copies short rows side by side, and back, which takes longer than the arithmetic.

- builds: gcc|threads
  work: .*, 64x64
  cause: The case takes about a microsecond, so checking the arguments and starting each row show. Halide knows the sizes, and checks nothing.

- builds: (?!gpu).*
  work: (sobel3|gaussian3\w*|median3|filter9), 1048576x2
  cause: With two rows, those that a stencil computes together share little, or lie outside the picture.

- builds: gcc|clang|portable
  work: argmax
  cause: Skipping NaN takes two more operations for each vector, which the peers leave out.

- builds: gcc|clang|portable
  work: embedding|max_pool_nhwc
  cause: Both sides wait for the last-level cache.

- builds: (?!gpu).*
  work: blend_rgb
  cause: The kernel's text blends in floats, and libyuv in 16-bit integers.

- builds: (?!gpu).*
  work: quantise
  cause: ttlgen divides exactly, and the peers multiply by a constant.

- builds: (?!gpu).*
  work: gelu
  cause: ttlgen's `tanh` stays exact near 0, which takes more operations than the peers' approximations.

- builds: .*
  work: dense_quantised, (12544|3136)x.*
  cause: In so thin a product, requantising the sums takes a third to a half of the time.

- builds: (?!gpu).*
  work: area RGB, .*
  cause: ttlgen weighs every tap in floats, and the peer in 16-bit integers.

- builds: (?!gpu).*
  work: softmax, 1048576x2
  cause: A row that is too long to keep has its exponentials computed twice.

- builds: pocl
  work: .*
  under_microseconds: 600
  cause: PoCL's threads sleep between launches, and so short a kernel is no faster on two cores than on one. `POCL_AFFINITY=1` saves about a third.
