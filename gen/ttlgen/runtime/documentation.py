"""What `help`, `inspect` and `repr` say of a kernel."""

import inspect
import keyword
from inspect import Parameter

from ttlgen.operators.interface import Interface


def signature(interface: Interface) -> inspect.Signature:
    """Inputs, params, and then outputs. One whose name is a keyword of Python has to be passed with `**`."""
    inputs, outputs = ([each for each in interface.operands if each.is_output == it] for it in (False, True))
    listed: list[tuple[str, str, object]] = [(a.name, f"{a.element.numpy} array", Parameter.empty) for a in inputs]
    listed += [
        (name, kind.numpy, Parameter.empty if value is None else value) for name, kind, value in interface.scalars
    ]
    listed += [(each.name, f"{each.element.numpy} array", None) for each in outputs]
    named = [
        Parameter(str(name), Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, kind, default in listed
        if not keyword.iskeyword(name)
    ]
    others = [Parameter("__others", Parameter.VAR_KEYWORD)] * (len(named) < len(listed))  # C reserves such names
    return inspect.Signature([*named, *others])


def docstring(interface: Interface) -> str:
    outputs = " and ".join(each.name for each in interface.operands if each.is_output)
    return "\n".join([*interface.description, "", f"Returns {outputs}. An output that you leave out is allocated."])


def summary(interface: Interface) -> str:
    """Such as `edges(src: uchar[], gain: float) -> dst: uchar[]`."""
    inputs, outputs = (
        [f"{each.name}: {each.element.name}[]" for each in interface.operands if each.is_output == is_output]
        for is_output in (False, True)
    )
    scalars = [f"{each.name}: {each.element.name}" for each in interface.scalars]
    return f"{interface.name}({', '.join(inputs + scalars)}) -> {', '.join(outputs)}"
