"""Schedules for the kernels that `compute` describes."""
