"""Renders planned files to text."""

import contextlib
import traceback
from collections.abc import Iterable
from pathlib import Path

import jinja2

from ttlgen import __version__, shipped
from ttlgen.emit.filters import FILTERS
from ttlgen.errors import Error
from ttlgen.output import Output
from ttlgen.spec import names


class Renderer:
    def __init__(self) -> None:
        self.environment = _environment(None)
        self._environments: dict[Path | None, jinja2.Environment] = {None: self.environment}

    def render(self, outputs: Iterable[Output]) -> dict[str, str]:
        """Each output's text, by path."""
        texts: dict[str, str] = {}
        for output in outputs:
            text = self._file(output, texts[output.embeds] if output.embeds else "")
            if texts.setdefault(output.path, text) != text:
                raise Error(output.origin, f"the specs that share this yield different texts for {output.path}")
        return texts

    def templates_read(self) -> list[Path]:
        caches = (environment.cache or {} for environment in self._environments.values())
        return sorted({Path(template.filename) for cache in caches for template in cache.values() if template.filename})

    def _file(self, output: Output, embedded: str) -> str:
        banner, overrides = output.style
        if overrides not in self._environments:
            self._environments[overrides] = _environment(overrides)
        template = self._environments[overrides].get_template
        try:
            spec = Path(output.origin.file).name
            banner_template = template("support/banner.j2" if output.is_support else "banner.j2")
            head = banner_template.render(spec=spec, template=output.template, licence=banner, version=__version__)
            text = template(output.template).render(output.context, embedded=embedded)
            if not output.is_support and (hidden := names.hidden_header(output.path)):
                probe = hidden.removesuffix("h") + "c" if "/" in hidden else f"../{output.path}"
                text = template("namesake.j2").render(text=text, hidden=hidden, probe=probe, name=Path(hidden).stem)
            return head + text
        except Error:
            raise
        except jinja2.TemplateSyntaxError as error:
            raise Error(f"{error.filename}:{error.lineno}:1", str(error.message)) from None
        except Exception as error:  # a user's template can raise anything
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(".j2")]
            where = f"{frames[-1].filename}:{frames[-1].lineno}:1" if frames else output.template
            raise Error(where, f"cannot render {output.path}: {type(error).__name__}: {error}") from None


class _Cache(jinja2.FileSystemBytecodeCache):
    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):  # the temporary folder may be full while the output's has room
            super().dump_bytecode(bucket)


def _environment(overrides: Path | None) -> jinja2.Environment:
    """An override hides the shipped template of its name, which it can still reach as ttlgen/NAME."""
    originals = jinja2.FileSystemLoader(shipped.TEMPLATES)
    own = [jinja2.FileSystemLoader(overrides, encoding="utf-8-sig")] if overrides else []
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*own, originals, jinja2.PrefixLoader({"ttlgen": originals})]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        cache_size=-1,
        auto_reload=False,
        # Compiling the templates takes a third of a run. Jinja checks each entry against the template's text.
        bytecode_cache=_Cache(pattern=f"ttlgen-{__version__}-{jinja2.__version__}-%s.cache"),
    )
    environment.filters |= FILTERS
    return environment
