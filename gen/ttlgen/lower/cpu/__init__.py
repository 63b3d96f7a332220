"""The loops of a CPU. `choices.py` makes a Schedule, `driver.py` walks the tensors, and each Loop is one pass."""
