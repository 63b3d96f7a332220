"""The model of a kernel that a spec describes with `compute`."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from ttlgen.errors import Error, Location
from ttlgen.spec import each, names, schema, types
from ttlgen.spec.text import Text
from ttlgen.spec.types import ElementType

AXES = "xyz"
SIZES = ("width", "height", "depth")
MAX_STEP = 16
MAX_ARGUMENTS = 16  # tensors and parameters; OpenCL promises only 1024 bytes of kernel arguments


@dataclass(frozen=True)
class Border:
    mode: str  # constant, clamp, mirror or wrap
    location: Location
    value: int | float = 0
    parameter: "Parameter | None" = None  # which gives the value at run time


@dataclass(frozen=True)
class Running:
    """Of an output of a step that keeps a value from row to row. It has one row for each band, and is read too."""

    operation: str  # max, min or sum
    bands: "Parameter"
    is_started: bool = False  # by an earlier step; otherwise each band starts afresh
    skips_last: bool = False  # whether the last band takes in no rows
    is_shared: bool = False  # whether there is only one row, which all workers add to at once
    copies: int = 1  # of a histogram's bins, which lie one after another in the row and may be used in any mixture


@dataclass(frozen=True, eq=False)
class Tensor:
    name: Text
    element: ElementType
    channels: int | None = None  # None: it has no channel axis
    planar: bool = False
    only_axes: str | None = None
    step: tuple[Fraction, ...] = (Fraction(1),) * 3
    size: int | None = None  # the bins of a histogram, which lie along its x axis
    running: Running | None = None
    border: Border = Border("constant", Location(""))  # of an input: its own, or else the kernel's
    has_any_channels: bool = False  # a number of them that is given at run time; `channels` is then None
    is_rotated: bool = False  # whether its x, y and z stand for the user's channel, x and y

    @property
    def size_names(self) -> dict[str, str]:
        """By axis."""
        return dict(zip(AXES, ("channels", *SIZES[:2]) if self.is_rotated else SIZES, strict=True))

    def has(self, axis: str) -> bool:
        return self.only_axes is None or axis in self.only_axes

    @property
    def pixel(self) -> int:
        """Elements from one position of a row to the next."""
        return 1 if self.planar else self.channels or 1

    @property
    def is_stepped(self) -> bool:
        return any(step != 1 for step in self.step)


@dataclass(frozen=True, eq=False)
class Parameter:
    name: Text
    element: ElementType
    size: int | None = None  # None: a scalar


# What a kernel that works on a tile is told: the tile's corner, and the size of the whole.
TILE_PLACES = {name: Parameter(Text(f"ttlgen_{name}", Location("")), types.SCALARS["long"]) for name in (*AXES, *SIZES)}


@dataclass(frozen=True, eq=False)
class ComputeKernel:
    name: Text
    description: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    parameters: tuple[Parameter, ...]
    border: Border
    text: Text
    bindings: Mapping[str, Text]  # the values of `each`
    written: schema.Compute  # for the scheme, tile, local memory and shape

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.inputs + self.outputs

    @property
    def has_any_channels(self) -> bool:
        return any(tensor.has_any_channels for tensor in self.tensors)

    @property
    def repeating_borders(self) -> list[str]:
        """The modes of the borders that repeat an input's elements."""
        modes = dict.fromkeys([self.border.mode, *(tensor.border.mode for tensor in self.inputs)])
        return [mode for mode in modes if mode != "constant"]

    @property
    def arguments(self) -> dict[str, Tensor | Parameter]:
        """What the text can read, by name."""
        return {tensor.name: tensor for tensor in self.inputs} | {given.name: given for given in self.parameters}


def resolve(name: Text, written: schema.Compute) -> ComputeKernel:
    if not written.outputs:
        raise Error(written.at("outputs"), "a kernel needs at least one output")
    if written.tile and written.scheme == "direct":
        raise Error(written.at("tile"), "the direct scheme has no tile; choose double, simplex, duplex or a ring")
    _check_arguments(name, [*written.inputs, *written.outputs, *written.params], written)
    _check_line_ends(written.compute, "compute")
    for text in filter(None, (written.functions, *(file.text for file in written.shared))):
        _check_line_ends(text, "functions")
    inputs, outputs = (_with_channels(tensors, written) for tensors in (written.inputs, written.outputs))
    bindings = {str(key): values[0] for key, values in written.each.items()}
    parameters = tuple(parameter(key, value) for key, value in written.params.items())
    usual = border(written.border, written.at("border"), parameters)

    def bordered(name: Text, given: Text | schema.Tensor) -> Tensor:
        own = (
            None
            if isinstance(given, Text) or not given.border
            else border(given.border, given.at("border"), parameters)
        )
        return replace(tensor(name, given, is_output=False), border=own or usual)

    return ComputeKernel(
        name=name,
        description=each.filled(written.description or "", bindings),
        inputs=tuple(bordered(key, value) for key, value in inputs.items()),
        outputs=tuple(tensor(key, value, is_output=True) for key, value in outputs.items()),
        parameters=parameters,
        border=usual,
        text=written.compute,
        bindings=bindings,
        written=written,
    )


def _with_channels(
    tensors: Mapping[Text, Text | schema.Tensor], written: schema.Compute
) -> dict[Text, Text | schema.Tensor]:
    """The axis `channel` has as many as the outputs have, or else the inputs."""
    counts = [
        {each.channels for each in group.values() if not isinstance(each, Text) and each.channels}
        for group in (written.outputs, written.inputs)
    ]
    found, count = dict(tensors), counts[0] or counts[1]
    for name, given in tensors.items():
        if not isinstance(given, Text) and "channel" in (given.axes or ()) and not given.channels:
            if len(count) != 1:
                raise Error(
                    given.at("axes"), f"no one number of channels follows from the others; give '{name}' 'channels'"
                )
            found[name] = given.changed(channels=next(iter(count)))
    return found


def _check_arguments(kernel: str, arguments: list[Text], written: schema.Compute) -> None:
    if len(arguments) > MAX_ARGUMENTS:
        raise Error(arguments[MAX_ARGUMENTS].location, f"a kernel may have at most {MAX_ARGUMENTS} tensors and params")
    for index, name in enumerate(arguments):
        names.check_identifier(name)
        if f"{kernel}_args".endswith(f"_{name}"):  # an OpenCL argument such as buffer_NAME could hide that type
            raise Error(name.location, f"'{name}' is reserved here, as the end of the type {kernel}_args")
        if name in arguments[:index] or name in written.each:
            raise Error(name.location, f"this kernel already has something called '{name}'")


def _check_line_ends(text: Text, key: str) -> None:
    """YAML joins the lines of all but a '|' block, which would silently make code part of a // comment."""
    lines = [] if text.source.startswith("|") else [line.strip() for line in text.source.splitlines()]
    for number, (line, following) in enumerate(itertools.pairwise(lines), text.location.line + 1):
        (_, slashes, comment), (code, semicolon, _) = line.partition("//"), following.partition("//")[0].partition(";")
        if slashes and semicolon and "*/" not in comment and f"//{comment} {code};" in text:
            where = replace(text.location, line=number, column=1)
            raise Error(where, f"YAML joins this line to the // comment before it; start the text with '{key}: |'")


def tensor(name: Text, written: Text | schema.Tensor, *, is_output: bool) -> Tensor:
    if isinstance(written, Text):
        return Tensor(name, types.scalar(written))
    if written.planar and not written.channels:
        raise Error(written.at("planar"), "a planar tensor needs 'channels'")
    if written.size:
        return _histogram(name, written, is_output)
    if written.planar and written.channels == "any":
        raise Error(
            written.at("planar"), "'channels: any' is interleaved; take any number of planes as batches, or as z"
        )
    if written.step and is_output:
        raise Error(written.at("step"), "only an input can have a step; the outputs set the domain")
    if written.border and is_output:
        raise Error(written.at("border"), "only an input can have a border; nothing reads outside an output")
    axes = None if written.axes is None else "".join(axis for axis in AXES if axis in written.axes)
    steps = [_step(str(step), written.at("step")) for step in written.step]
    if any(step != 1 and axes is not None and axis not in axes for axis, step in zip(AXES, steps, strict=False)):
        raise Error(written.at("step"), "the step must be 1 along an axis that the tensor lacks")
    steps += [Fraction(1)] * (len(AXES) - len(steps))
    plain = Tensor(name, types.scalar(written.type), None, written.planar, axes, tuple(steps))
    return (
        replace(plain, has_any_channels=True)
        if written.channels == "any"
        else replace(plain, channels=written.channels)
    )


def _histogram(name: Text, written: schema.Tensor, is_output: bool) -> Tensor:
    element = types.scalar(written.type)
    if not is_output:
        raise Error(written.at("size"), "only an output can have a size; for a table, write a param with a size")
    if element.kind == "float":
        raise Error(written.at("type"), f"a histogram holds integers, not {element.name}; write uint, for example")
    for key in "planar", "axes", "step":
        if getattr(written, key) or (key == "axes" and written.axes is not None):
            raise Error(written.at(key), f"a histogram is one row of bins, so it cannot have '{key}'")
    if written.channels == "any":
        instead = "give their number, or leave 'channels' out to count all channels in the same bins"
        raise Error(written.at("channels"), f"a histogram cannot have 'channels: any'; {instead}")
    return Tensor(name, element, written.channels, only_axes="x", size=written.size)


def _step(text: str, location: Location) -> Fraction:
    match = re.fullmatch(r"(1 */ *)?([0-9]{1,9})", text)
    if not match or not 1 <= int(match[2]) <= MAX_STEP:
        raise Error(location, f"found the step {text!r}; expected N or 1/N, with N from 1 to {MAX_STEP}")
    return Fraction(1, int(match[2])) if match[1] else Fraction(int(match[2]))


def parameter(name: Text, written: Text | schema.Parameter) -> Parameter:
    if isinstance(written, Text):
        return Parameter(name, types.scalar(written))
    return Parameter(name, types.scalar(written.type), written.size)


def border(written: schema.Border, location: Location, parameters: Sequence[Parameter] = ()) -> Border:
    if isinstance(written, str):
        return Border("constant" if written == "zero" else written, location)
    value, location = written.constant, written.at("constant")
    try:
        number = value if isinstance(value, int) else float(re.sub(r"\.(?=inf|nan)", "", value.lower()))
    except ValueError:
        scalars: dict[object, Parameter] = {each.name: each for each in parameters if not each.size}
        if value in scalars:
            return Border("constant", location, parameter=scalars[value])
        others = f", or a scalar param ({', '.join(map(str, scalars))})" if scalars else ""
        raise Error(location, f"found {value!r}; expected a number, inf, -inf or nan{others}") from None
    return Border("constant", location, number)
