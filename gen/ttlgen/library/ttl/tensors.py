"""The overloads that make, view, read, write and transfer tensors."""

from collections.abc import Iterator
from dataclasses import dataclass

from ttlgen.library.ttl.elements import Element
from ttlgen.library.ttl.overload import Overload

# Each plain struct's constructor: the struct, the type of a field, the fields, the argument counts and the default.
_CONSTRUCTORS = (
    ("shape", "TTL_dim_t", "width height depth", (1, 2, 3), "1"),
    ("offset", "TTL_offset_dim_t", "x y z", (0, 1, 2, 3), "0"),
    ("layout", "TTL_dim_t", "row_spacing plane_spacing", (0, 1, 2), "0"),
    ("overlap", "TTL_overlap_dim_t", "width height depth", (1, 2, 3), "0"),
    ("augmentation", "TTL_augmented_dim_t", "left right top bottom front back", (2, 4, 6), "0"),
)
_XYZ = "__TTL_PLACE"


@dataclass(frozen=True)
class Kind:
    """Where a tensor lives, and whether it may be written."""

    const: bool
    location: str

    def __str__(self) -> str:
        return "const_" * self.const + self.location

    def tensor(self, of: Element, sub: str = "") -> str:
        return f"TTL_{self}_{of.name}_{sub}tensor_t"

    def pointer(self, of: Element) -> str:
        return f"{'const ' * self.const}{'__local' if self.location == 'int' else '__global'} {of.c} *"


INT, CONST_INT, EXT, CONST_EXT = KINDS = [Kind(const, at) for at in ("int", "ext") for const in (False, True)]
_VOID = Element("void", "void")


def plain_structs() -> list[tuple[str, str, list[str]]]:
    """Each one's name, the printf code of a field, and the fields."""
    return [(struct, "%d" if struct == "offset" else "%u", names.split()) for struct, _, names, *_ in _CONSTRUCTORS]


def constructors() -> Iterator[Overload]:
    for struct, kind, names, counts, default in _CONSTRUCTORS:
        fields = names.split()
        for count in counts:
            parameters = ", ".join(f"{kind} {field}" for field in fields[:count]) or "void"
            values = ", ".join(fields[:count] + [default] * (len(fields) - count))
            body = (f"return (TTL_{struct}_t){{{values}}};",)
            yield Overload(f"TTL_{struct}_t", f"TTL_create_{struct}", str(count), parameters, body)


def tensors(of: Element) -> Iterator[Overload]:
    yield from (_make(kind, of) for kind in KINDS)
    for kind in KINDS:
        body = ("return __TTL_view((uintptr_t)whole.base, whole.elem_size, whole.layout, whole.shape);",)
        key = kind.tensor(of)
        yield Overload("__TTL_view_t", "__TTL_view_of", f"{kind}_{of.name}", f"{key} whole", body, (key,))
    held, both = INT.tensor(of, "sub_"), f"TTL_io_{of.name}_tensor_t"
    body = (f"return ({both}){{in, out}};",)
    yield Overload(both, "TTL_create_io_tensors", of.name, f"{held} in, {held} out", body, (held,))
    if of.name != "void":
        yield from _elements(of)


def transfers(of: Element) -> Iterator[Overload]:
    yield Overload(
        "void",
        "__TTL_import_part",
        of.name,
        f"{INT.tensor(of, 'sub_')} internal, {CONST_EXT.tensor(of)} external, TTL_event_t *event, TTL_border_t border",
        ("__TTL_import_sub((TTL_int_sub_tensor_t *)&internal, external.base, external.layout, event, border);",),
        (INT.tensor(of, "sub_"),),
    )


def twins(of: Element) -> dict[str, list[tuple[str, str]]]:
    """Overloads that only cast: for each name, the tensor types that it takes and the pointers that it gives."""
    pairs = {
        "__TTL_int_of": [(kind.tensor(of), f"{INT.tensor(of)} *") for kind in (EXT, CONST_EXT)],
        "__TTL_ext_of": [(kind.tensor(of), f"{EXT.tensor(of)} *") for kind in (INT, CONST_INT)],
    }
    for sub, qualifier in (("", "const "), ("sub_", "")):
        pairs[f"__TTL_const_{sub}tensor_of"] = [
            (kind.tensor(of, sub), f"{qualifier}{Kind(True, kind.location).tensor(of, sub)} *") for kind in KINDS
        ]
        pairs[f"__TTL_void_{sub}tensor_of"] = [
            (kind.tensor(of, sub), f"const {kind.tensor(_VOID, sub)} *") for kind in KINDS
        ]
    return pairs


def _make(kind: Kind, of: Element) -> Overload:
    plain, const, sub = f"{of.c} *", f"const {of.c} *", kind.tensor(of, "sub_")
    return Overload(
        sub,
        f"__TTL_make_{kind}",
        of.name,
        f"{kind.pointer(of)}base, __TTL_view_t view",
        (
            f"base = ({kind.pointer(of)})view.address;",
            f"return ({sub}){{{{base, view.elem_size, view.layout, view.shape}}, view.origin}};",
        ),
        keys=(plain, const) if kind.const else (plain,),
        refuses=() if kind.const else ((const, "a pointer to const needs a const_ tensor"),),
    )


def _elements(of: Element) -> Iterator[Overload]:
    value = "float" if of.narrow else f"__TTL_{of.name}_access_t" if of.stands_in else of.c
    cast = f"(__local {value} *)" * of.stands_in
    for sub, path in (("", "tile"), ("sub_", "tile.tensor")):
        key, source, target = INT.tensor(of, sub), f"__TTL_AT({path}, false)", f"__TTL_AT({path}, true)"
        read = f"return __TTL_load_{of.name}({source});" if of.narrow else f"return *{cast}{source};"
        write = f"__TTL_store_{of.name}({target}, value);" if of.narrow else f"*{cast}{target} = value;"
        variant = f"{'part' if sub else 'whole'}_{of.name}"
        yield Overload(value, "TTL_read_tensor", variant, f"{key} tile, {_XYZ}", (read,), (key,))
        yield Overload("void", "TTL_write_tensor", variant, f"{key} tile, {value} value, {_XYZ}", (write,), (key,))
