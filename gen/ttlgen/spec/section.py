"""The base of every mapping in the schema."""

from typing import Self

import msgspec

from ttlgen.errors import Location
from ttlgen.spec.functions import Functions


class Section(msgspec.Struct, frozen=True, kw_only=True, dict=True, forbid_unknown_fields=True):
    @property
    def places(self) -> dict[str, Location]:
        """Where the value of each key that was given is written. The empty key is the section itself."""
        places: dict[str, Location] = vars(self)["places"]
        return places

    @property
    def shared(self) -> tuple[Functions, ...]:
        """For a spec or a kernel, the `functions` of its file and of those that the file includes."""
        shared: tuple[Functions, ...] = vars(self).get("shared", ())
        return shared

    @property
    def tiled_axes(self) -> str:
        """For a kernel that works on one tile of another: the axes along which it sees that one's positions."""
        return str(vars(self).get("tiled_axes", ""))

    def __reduce__(self) -> tuple[object, ...]:
        """msgspec would keep only the fields."""
        return *super().__reduce__(), vars(self)

    def at(self, key: str = "") -> Location:
        """Where this key's value is written; where the section starts, if the key was left out."""
        return self.places.get(key, self.places[""])

    def changed(self, **values: object) -> Self:
        """A copy with other values, which still knows where it is written."""
        result = msgspec.structs.replace(self, **values)
        vars(result).update(vars(self))
        return result
