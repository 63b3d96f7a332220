"""What `help`, `inspect` and `repr` say of a kernel."""

import inspect
import keyword
from inspect import Parameter

from ttlgen.operators.interface import Interface, Operand


def _inputs_and_outputs(interface: Interface) -> tuple[list[Operand], list[Operand]]:
    operands = interface.operands
    return [each for each in operands if not each.is_output], [each for each in operands if each.is_output]


def signature(interface: Interface) -> inspect.Signature:
    """Inputs, params, and then outputs. One whose name is a keyword of Python has to be passed with `**`."""
    inputs, outputs = _inputs_and_outputs(interface)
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


def usage(interface: Interface) -> str:
    """A call with the arguments that it needs, such as `edges(src=..., gain=...)`."""
    inputs, _ = _inputs_and_outputs(interface)
    names = [each.name for each in inputs] + [each.name for each in interface.scalars if each.default is None]
    return f"{interface.name}({', '.join(f'{name}=...' for name in names)})"


def docstring(interface: Interface) -> str:
    outputs = " and ".join(each.name for each in interface.operands if each.is_output)
    return "\n".join([*interface.description, "", f"Returns {outputs}. An output that you leave out is allocated."])


def summary(interface: Interface) -> str:
    """Such as `edges(src: uchar[], gain: float) -> dst: uchar[]`."""
    inputs, outputs = (
        [f"{each.name}: {each.element.name}[]" for each in operands] for operands in _inputs_and_outputs(interface)
    )
    scalars = [f"{each.name}: {each.element.name}" for each in interface.scalars]
    return f"{interface.name}({', '.join(inputs + scalars)}) -> {', '.join(outputs)}"
