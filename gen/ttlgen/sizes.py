"""Arithmetic on counts of elements and bytes."""

CACHE_LINE = 64  # bytes
DEFAULT_LOCAL_BYTES = 32 << 10  # what every OpenCL device has
MAX_LOCAL_BYTES = 1 << 30
ROW_COST = 192  # starting to move a row takes about as long as moving this many bytes
TRANSFER_COST = 2000  # and a DMA engine's latency as long as this many


def rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
