"""The libraries that the kernels are timed against."""
