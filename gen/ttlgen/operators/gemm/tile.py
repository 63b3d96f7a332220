"""The sums that stay in registers."""

from dataclasses import dataclass

from ttlgen.library import iterator
from ttlgen.spec import schema


@dataclass(frozen=True)
class Tile:
    rows: int
    vectors: int
    written: schema.RegisterTile

    @property
    def walk(self) -> list[tuple[int, int]]:
        """Each sum's row and vector, in the order of the multiplications."""
        backward = self.written.backward
        return iterator.walk(
            self.rows,
            self.vectors,
            trans=self.written.walk == "columns",
            backward_rows="rows" in backward,
            backward_cols="columns" in backward,
        )
