# Why rows of the scoreboard lose. The first entry that matches a row explains it.
# `builds` and `work` are patterns for the whole of those columns. `under_microseconds` limits an entry to short rows.

- builds: gpu
  work: gemm_(half|char), .*
  cause: cuBLAS uses the tensor cores, and ttlgen does not.

- builds: gpu
  work: (row_mean|softmax|layer_norm), (1048576x2|67108864x1)
  cause: A few long rows take a launch, and are read once, for each round of reductions.

- builds: gpu
  work: .*
  under_microseconds: 20
  cause: The kernel is shorter than its launch, so the row compares OpenCL's launch with PyTorch's.

- builds: pocl
  work: .*
  under_microseconds: 100
  cause: A launch wakes PoCL's threads and waits for them, which takes tens of microseconds. The peers are plain calls.

- builds: pocl
  work: dense_quantised, .*
  cause: In OpenCL, ttlgen does not use the processor's 8-bit dot product. It also packs the weights on every call.

- builds: pocl
  work: gemm_float, \d\d+x\d\d+x.*
  cause: PoCL's compiler splits most of the register tile's 512-bit vectors in two.

- builds: (?!gpu).*
  work: .*, 1x262144
  cause: ttlgen copies each row of one element by itself. Halide knows the width, and compiles away the work along a row.

- builds: (?!gpu).*
  work: (\w*softmax|layer_norm|row_\w+), (16|24|48|63)x\d+
  cause: A reduction's fixed cost for each row exceeds that of the row's few elements. Halide knows the width.

- builds: (?!gpu).*
  work: (sobel3|gaussian3\w*|median3|filter9), (16|24|48|63)x\d+
  cause: A stencil copies each short row and its border to a buffer, which takes longer than the arithmetic.

- builds: gcc|threads
  work: .*, 64x64
  cause: The row takes a few microseconds, so checking the arguments and starting each row show. Halide knows the sizes, and checks nothing.

- builds: (?!gpu).*
  work: (sobel3|gaussian3\w*|median3), 1048576x2
  cause: A stencil copies its input rows to line buffers, and the border doubles the rows.

- builds: (?!gpu).*
  work: filter(9|11|15)(, .*)?
  cause: Each multiply-add has its own unaligned load. Halide computes several output rows at once, which share their loads.

- builds: gcc|portable|threads
  work: camera
  cause: gcc does not vectorise a loop that ends in a lookup in a table of bytes, so the whole pipeline is scalar.

- builds: gcc|portable|threads
  work: rgb_to_bgra
  cause: Because one channel is a constant, gcc stores each byte by itself.

- builds: (?!gpu).*
  work: quantised_softmax
  cause: Many of its exponentials are subnormal, which ttlgen keeps and Halide flushes to 0.

- builds: .*
  work: dense_quantised, (1|49)x.*
  cause: ttlgen packs the weights on every call, which few rows do not repay. XNNPACK packs them once.

- builds: .*
  work: dense_quantised, (12544|3136)x.*
  cause: In so thin a product, requantising the sums takes a third to a half of the time.

- builds: (?!gpu).*
  work: area RGB, .*
  cause: ttlgen weighs every tap in floats, and the peer in 16-bit integers.

- builds: (?!gpu).*
  work: softmax, 1048576x2
  cause: A row that is too long to keep has its exponentials computed twice. PoCL also has 256-bit vectors, and gains nothing from a second core here.

- builds: pocl
  work: .*
  under_microseconds: 300
  cause: PoCL's threads sleep between launches, and so short a kernel is no faster on two cores than on one. `POCL_AFFINITY=1` saves about a third.
