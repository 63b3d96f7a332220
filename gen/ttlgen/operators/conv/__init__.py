"""Two-dimensional convolutions, as in neural networks."""
