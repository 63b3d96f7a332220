"""`op: scale`: resamples x and y, and then applies an epilogue to each sample."""
