"""Loops, indices and values as data. `printer.py` makes C of them, which a template gets with the filter `printed`."""

from ttlgen.ir.statements import *  # noqa: F403
from ttlgen.ir.values import *  # noqa: F403
