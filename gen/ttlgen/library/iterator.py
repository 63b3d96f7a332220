"""The physical tile iterator of clBLAS."""

from collections.abc import Iterator

from ttlgen.errors import Error
from ttlgen.output import Output
from ttlgen.spec.model import Spec


def outputs(spec: Spec) -> Iterator[Output]:
    for name, iterator in spec.iterators.items():
        if iterator.tile_header == f"{name}.h":
            raise Error(iterator.at("tile_header"), "this is the iterator's own header; name the one that defines Tile")
        context = {"name": name, "guard": f"{name.upper()}_H", "tile_header": iterator.tile_header}
        context["prefix"] = spec.prefix
        foreign_types = ("Tile",) if iterator.tile_header else ()
        for suffix in "h", "c":
            template = f"iterator/iterator.{suffix}.j2"
            yield Output(f"{name}/{name}.{suffix}", template, name.location, context, foreign_types=foreign_types)


def walk(
    rows: int, cols: int, *, trans: bool = False, backward_rows: bool = False, backward_cols: bool = False
) -> list[tuple[int, int]]:
    """The (row, col) of each step that the C iterator takes with a `vecLen` of 1, for unrolling a tile."""
    ys, xs = range(rows)[:: -1 if backward_rows else 1], range(cols)[:: -1 if backward_cols else 1]
    return [(y, x) for x in xs for y in ys] if trans else [(y, x) for y in ys for x in xs]
