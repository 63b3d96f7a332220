# The physical tile iterator, with the interface of clBLAS.
iterators:
  tile_iter: {}
