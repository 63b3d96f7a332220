"""A kernel's C text to typed expressions."""
