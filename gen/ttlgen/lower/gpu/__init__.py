"""The loops of a GPU. `direct.schedule` gives those of the direct scheme, and `buffered` those for one tile."""
