"""Arithmetic on counts of elements and bytes."""

CACHE_LINE = 64  # bytes


def rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
