"""What a spec may say."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from ttlgen.spec.section import Section

if TYPE_CHECKING:
    from ttlgen.spec.text import Text
else:
    Text = str  # msgspec allows only its own types in a union

Scheme = Literal["double", "simplex", "duplex"]
Target = Literal["c", "opencl"]


class StructType(Section, frozen=True):
    """An element type of your own. Give either its fields or the header that defines it."""

    name: Annotated[Text, Meta(description="The typedef's name.")]
    fields: Annotated[dict[Text, Text], Meta(description="Each field's name and type, in order.")] = {}
    header: Annotated[Text | None, Meta(description="The header to include for the typedef.")] = None


class Iterator(Section, frozen=True):
    """The physical tile iterator, as NAME/NAME.h and NAME/NAME.c."""

    tile_header: Annotated[Text | None, Meta(description="A header that already defines Tile.")] = None


class AclCopy(Section, frozen=True, tag_field="op", tag="acl_copy"):
    """The two copy kernels of the Arm Compute Library, as acl/NAME.cl."""


Kernel = AclCopy


class Document(Section, frozen=True):
    """A ttlgen spec."""

    types: Annotated[tuple[Text | StructType, ...], Meta(description="Element types of the TTL headers.")] = ()
    schemes: Annotated[tuple[Scheme, ...], Meta(description="Buffering schemes of the TTL headers.")] = ()
    targets: Annotated[tuple[Target, ...], Meta(min_length=1, description="Languages of the kernels.")] = (
        "c",
        "opencl",
    )
    iterators: Annotated[dict[Text, Iterator], Meta(description="Tile iterators, by name.")] = {}
    kernels: Annotated[dict[Text, Kernel], Meta(description="Kernels, by name.")] = {}
