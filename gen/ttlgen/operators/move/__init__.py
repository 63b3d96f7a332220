"""The operators that move elements and compute nothing."""
