"""What a spec changes in the look of its files: the licence in the banner, and templates of its own."""

from pathlib import Path
from typing import NamedTuple

from ttlgen import shipped
from ttlgen.errors import Error, unknown
from ttlgen.spec import schema


class Style(NamedTuple):
    banner: tuple[str, ...] = ()
    templates: Path | None = None  # a folder that is searched before the shipped one

    def overrides(self) -> dict[str, Path]:
        return _templates_in(self.templates) if self.templates else {}

    def folders(self) -> list[Path]:
        """Those that change when an override is added."""
        return sorted(self.templates.glob("**/")) if self.templates else []


def resolve(written: schema.Document) -> Style:
    style = Style(tuple((written.banner or "").strip("\n").splitlines()))
    if written.templates is None:
        return style
    folder, where = Path(written.templates), written.at("templates")
    if not folder.is_dir():
        raise Error(where, f"there is no folder {str(folder)!r}")
    originals = _templates_in(shipped.TEMPLATES)
    for name, file in _templates_in(folder).items():
        if name not in originals and not file.name.startswith("_"):
            raise unknown(where, "template", name, originals, "those under `ttlgen --template-dir`, and _NAME.j2")
    return style._replace(templates=folder.absolute())


def _templates_in(folder: Path) -> dict[str, Path]:
    return {file.relative_to(folder).as_posix(): file for file in sorted(folder.rglob("[!.]*.j2"))}
