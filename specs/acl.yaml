# The copy kernels, with the interface of the Arm Compute Library.
kernels:
  copy_tensor: {op: acl_copy}
