# Why rows of the scoreboard lose. The first entry that matches a row explains it.
# `builds` and `work` are patterns for the whole of those columns. `under_microseconds` limits an entry to short rows.

- builds: gpu
  work: gemm_(half|char), .*
  cause: cuBLAS uses the tensor cores, and ttlgen does not.

- builds: gpu
  work: (row_mean|softmax|layer_norm), (1048576x2|67108864x1)
  cause: One work-group reduces each row, so a few long rows leave most of the GPU idle.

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
  cause: OpenCL C cannot reach the processor's 8-bit dot product, and ttlgen packs the weights on every call.

- builds: .*
  work: dense_quantised, (1|49)x.*
  cause: ttlgen packs the weights on every call, which few rows do not repay. XNNPACK packs them once.

- builds: .*
  work: dense_quantised, (12544|3136)x.*
  cause: In so thin a product, requantising the sums takes a third to a half of the time.

- builds: gcc|threads|pocl
  work: area RGB, .*
  cause: ttlgen weighs every tap in floats, and the peer in 16-bit integers.
