"""What a product or a convolution multiplies, and what it sums in."""

from dataclasses import dataclass

from ttlgen.errors import Error, unknown
from ttlgen.language.arithmetic import DOUBLE, FLOAT, INT, UINT, is_float
from ttlgen.operators.interface import Scalar
from ttlgen.spec import schema, types
from ttlgen.spec.types import ElementType

_TYPES = "float", "double", "half", "bfloat16", "char", "uchar"


@dataclass(frozen=True)
class Terms:
    """Each is (a - a's zero point) * (b - b's)."""

    a: ElementType
    b: ElementType
    zero_points: tuple[str, ...] = ()  # the names of those two arguments, if there are any

    @property
    def are_alike(self) -> bool:
        """Whether it makes no difference which factor an input is from."""
        return self.a == self.b and not self.zero_points

    @property
    def accumulator(self) -> ElementType:
        if is_float(self.b):
            return DOUBLE if self.b is DOUBLE else FLOAT
        return UINT if self.are_alike and self.b.kind == "unsigned" else INT

    @property
    def scalars(self) -> list[Scalar]:
        pairs = zip(self.zero_points, (self.a, self.b), strict=False)
        return [Scalar(name, element, default=0) for name, element in pairs]


def resolve(written: schema.Multiplying, op: str, factors: tuple[str, str]) -> Terms:
    names = written.type if isinstance(written.type, tuple) else (written.type, written.type)
    a, b = elements = [types.scalar(name) for name in names]
    for name, element in zip(names, elements, strict=True):
        if element.name not in _TYPES:
            raise unknown(name.location, f"type for {op}", name, _TYPES)
    if a != b and (is_float(a) or is_float(b)):
        raise Error(written.at("type"), f"{' and '.join(factors)} may differ in type only if both are bytes")
    if written.zero_points and is_float(a):
        raise Error(written.at("zero_points"), f"only bytes have zero points, and {a.name} is a float")
    return Terms(a, b, tuple(f"{name}_zero" for name in factors if written.zero_points))
