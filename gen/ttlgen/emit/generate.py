"""From a plan to checked text."""

from collections.abc import Sequence

from ttlgen.emit.parse import parse
from ttlgen.emit.render import Renderer
from ttlgen.output import Output


def generate(outputs: Sequence[Output], renderer: Renderer | None = None) -> dict[str, str]:
    """Each output's text, by path, once all of them have parsed."""
    texts = (renderer or Renderer()).render(outputs)
    parse(outputs, texts)
    return texts
