"""The loops of a CPU. `schedule.py` makes the choices, `driver.py` walks the tensors, and the rest write its passes."""
