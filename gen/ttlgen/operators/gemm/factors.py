"""How a CPU holds the factors of a product in its vectors."""

from dataclasses import dataclass

from ttlgen.errors import Location
from ttlgen.language.arithmetic import DOUBLE, FLOAT, INT, is_float
from ttlgen.operators import support
from ttlgen.output import Output
from ttlgen.spec.types import ElementType


@dataclass(frozen=True)
class Factors:
    """All products of one type share the code that packs and multiplies lanes, in templates/support/gemm/."""

    element: ElementType

    @property
    def are_bytes(self) -> bool:
        return not is_float(self.element)

    @property
    def are_lanes(self) -> bool:
        """Whether they need no conversion, and so can be read where they are."""
        return self.element is self.lane

    @property
    def lane(self) -> ElementType:
        return INT if self.are_bytes else DOUBLE if self.element is DOUBLE else FLOAT

    @property
    def suffix(self) -> str:
        """Of the vector operations for a lane."""
        return f"{'i' if self.are_bytes else 'f'}{8 * self.lane.size}"

    @property
    def byte(self) -> str:
        """The same for an input, if those are bytes."""
        return "i8" if self.element.kind == "signed" else "u8"

    @property
    def prefix(self) -> str:
        """Of the shared code's names."""
        return f"ttlgen_{self.element.name}"

    @property
    def header(self) -> str:
        return f"gemm_{self.element.name}.h"

    def output(self, origin: Location) -> Output:
        return support.header(self.header, origin, {"factors": self, "has_thin": True}, "support/gemm.h.j2")
