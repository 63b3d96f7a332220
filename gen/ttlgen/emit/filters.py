"""The filters that templates use to write C."""

import re
import textwrap
from collections.abc import Mapping

import jinja2

from ttlgen.c_text import LINE_LENGTH, comment, plus, times
from ttlgen.ir.printer import printed
from ttlgen.targets.vectors import vector_lanes, vector_operations


def c_string(text: str) -> str:
    escaped = re.sub(r'["\\]|(?<=\?)\?', r"\\\g<0>", text)  # two question marks could start a trigraph
    return '"' + escaped.replace("\n", "\\n") + '"'


def wrapped(code: str) -> str:
    """A long line of code, broken after its commas."""
    glued = re.sub(r"(?<!,) ", "\0", code)
    lines = textwrap.wrap(glued, LINE_LENGTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(lines).replace("\0", " ")


@jinja2.pass_environment
def block(environment: jinja2.Environment, template: str, name: str, variables: Mapping[str, object]) -> str:
    """One block of another template, with variables of its own."""
    found = environment.get_template(template)
    context = found.new_context(dict(variables))
    next(found.root_render_func(context), None)  # what it sets and imports comes before any text
    return "".join(context.blocks[name][0](context))


_FUNCTIONS = block, comment, c_string, plus, printed, times, vector_lanes, vector_operations, wrapped
FILTERS = {function.__name__: function for function in _FUNCTIONS}
