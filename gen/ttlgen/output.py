"""One file to generate."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ttlgen.errors import Location
from ttlgen.spec.style import Style

SUPPORT_FOLDER = "kernels/ttlgen/"  # no kernel has this name, which is reserved


@dataclass(frozen=True)
class Output:
    path: str  # under the output folder, with forward slashes
    template: str
    origin: Location  # what asked for this file
    context: Mapping[str, object] = field(default_factory=dict)
    symbols: tuple[str, ...] = ()  # names in C that nothing with another origin may use
    embeds: str | None = None  # the path of an earlier output, whose text the template gets as `embedded`
    # For the parser: the macros that its users define, and the types that come from headers which are not ours.
    defines: Mapping[str, str] = field(default_factory=dict)
    foreign_types: tuple[str, ...] = ()
    parsed_with: tuple[str, ...] = ()  # the paths of headers to include after it, which would each parse it again
    opencl: bool = False  # a header in OpenCL C; a .cl file need not say so
    libraries: tuple[str, ...] = ()  # that a C file may call: m and OpenMP
    style: Style = field(default_factory=Style)

    @property
    def is_support(self) -> bool:
        """Whether it is a header that all kernels in a folder share, from whichever spec."""
        return self.path.startswith(SUPPORT_FOLDER)
