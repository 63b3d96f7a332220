"""Writes arithmetic on constants as one would by hand."""

from fractions import Fraction


def plus(expression: str, constant: int) -> str:
    return f"{expression} {'+' if constant > 0 else '-'} {abs(constant)}" if constant else expression


def times(expression: str, constant: int | Fraction) -> str:
    """It divides first, so that it cannot overflow."""
    factor, divisor = constant.numerator, constant.denominator
    return expression + f" / {divisor}" * (divisor != 1) + f" * {factor}" * (factor != 1)
