"""Renders planned files to text."""

import re
from collections.abc import Iterable
from pathlib import Path

import jinja2

from ttlgen.errors import Error
from ttlgen.output import Output


class Renderer:
    def __init__(self, loader: jinja2.BaseLoader | None = None) -> None:
        self.environment = jinja2.Environment(
            loader=loader or jinja2.PackageLoader("ttlgen.templates", ""),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            cache_size=-1,
            auto_reload=False,
        )
        self.environment.filters["comment"] = comment

    def render(self, outputs: Iterable[Output]) -> dict[str, str]:
        """Each output's text, by path."""
        return {output.path: self._file(output) for output in outputs}

    def templates_read(self) -> list[Path]:
        assert self.environment.cache is not None
        return sorted(Path(template.filename) for template in self.environment.cache.values() if template.filename)

    def _file(self, output: Output) -> str:
        try:
            banner = self.environment.get_template("banner.j2").render(
                spec=Path(output.origin.file).name, template=output.template
            )
            return banner + self.environment.get_template(output.template).render(output.context)
        except jinja2.TemplateSyntaxError as error:
            raise Error(f"{error.filename}:{error.lineno}:1", str(error.message)) from None
        except jinja2.TemplateError as error:
            raise Error(output.template, f"cannot render {output.path}: {error}") from None


def comment(text: str) -> str:
    """One line of a user's text, changed so that it cannot end, nest or continue a C comment."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable).rstrip("\\ ")
