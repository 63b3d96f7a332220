"""Checks and times kernels."""
