"""Arithmetic on counts of elements and bytes."""


def rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
