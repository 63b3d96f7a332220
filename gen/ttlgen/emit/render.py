"""Renders planned files to text."""

from collections.abc import Iterable
from pathlib import Path

import jinja2

from ttlgen.emit.filters import FILTERS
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
        self.environment.filters |= FILTERS

    def render(self, outputs: Iterable[Output]) -> dict[str, str]:
        """Each output's text, by path."""
        texts: dict[str, str] = {}
        for output in outputs:
            texts[output.path] = self._file(output, texts[output.embeds] if output.embeds else "")
        return texts

    def templates_read(self) -> list[Path]:
        assert self.environment.cache is not None
        return sorted(Path(template.filename) for template in self.environment.cache.values() if template.filename)

    def _file(self, output: Output, embedded: str) -> str:
        try:
            banner = self.environment.get_template("banner.j2").render(
                spec=Path(output.origin.file).name, template=output.template
            )
            return banner + self.environment.get_template(output.template).render(output.context, embedded=embedded)
        except jinja2.TemplateSyntaxError as error:
            raise Error(f"{error.filename}:{error.lineno}:1", str(error.message)) from None
        except jinja2.TemplateError as error:
            raise Error(output.template, f"cannot render {output.path}: {error}") from None
