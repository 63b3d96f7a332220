"""Writes comments, and arithmetic on constants, as one would by hand."""

import re
from fractions import Fraction

LINE_LENGTH = 120


def comment(text: str) -> str:
    """One line of a user's text, changed so that it cannot end, nest or continue a C comment."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable).rstrip("\\ ")


def plus(expression: str, constant: int) -> str:
    return f"{expression} {'+' if constant > 0 else '-'} {abs(constant)}" if constant else expression


def times(expression: str, constant: int | Fraction) -> str:
    """It divides first, so that it cannot overflow."""
    factor, divisor = constant.numerator, constant.denominator
    return expression + f" / {divisor}" * (divisor != 1) + f" * {factor}" * (factor != 1)
