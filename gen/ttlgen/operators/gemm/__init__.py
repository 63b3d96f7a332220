"""Matrix products: interleave, multiply in register tiles, and merge."""
