"""The loops of a GPU."""
