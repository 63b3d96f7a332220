"""Generates tiling libraries and tuned kernels for C and OpenCL from YAML specs."""

__version__ = "0.1.0"
