"""Expressions to stages with their halos, and to launches."""
