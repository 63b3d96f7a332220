"""Loops, indices and values as data, and the one printer that makes C of them."""
