"""The loops of a CPU."""
