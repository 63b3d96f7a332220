"""One module for each family of kernels: from the model to a schedule."""
