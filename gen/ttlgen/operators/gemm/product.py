"""What a `gemm` kernel computes."""

from dataclasses import dataclass

from ttlgen.errors import Error, unknown
from ttlgen.language.arithmetic import FLOAT, INT, LONG, UINT, ULONG, is_float
from ttlgen.language.program import Program, compile_text
from ttlgen.lower.epilogue import is_pointwise, refuse_any_channels, refuse_gathers_and_loops
from ttlgen.spec import kernel, schema, types
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.text import Text
from ttlgen.spec.types import SCALARS, ElementType

SIZES = ("m", "n", "k")
_ACCUMULATORS = {name: SCALARS[name] for name in ("float", "double")} | {
    "half": FLOAT,
    "bfloat16": FLOAT,
    "char": INT,
    "uchar": UINT,
}
_OWN_NAMES = (*SIZES, "a", "b", "c", "alpha", "beta", "product", "scratch")


@dataclass(frozen=True)
class Product:
    written: schema.Gemm
    element: ElementType  # of a and b
    accumulator: ElementType
    merged: ElementType  # of alpha * a * b + beta * c
    output: ElementType
    epilogue: Program  # from the input `product`, which comes first, to the output `c`

    @property
    def fixed(self) -> dict[str, int]:
        return {name: size for name in SIZES if (size := getattr(self.written.shape, name, None))}

    @property
    def sizes(self) -> dict[str, str]:
        """As C."""
        return {name: str(self.fixed.get(name, f"args->{name}")) for name in SIZES}

    @property
    def has_beta(self) -> bool:
        """Integer sums cannot take in a c of floats."""
        return is_float(self.accumulator) or not is_float(self.output)

    @property
    def extras(self) -> tuple[Tensor, ...]:
        """The epilogue's own inputs."""
        return self.epilogue.kernel.inputs[1:]

    @property
    def register_tile(self) -> schema.RegisterTile:
        return self.written.tile or schema.RegisterTile()

    def chosen_tile(self, choices: schema.Choices) -> tuple[int, ...] | None:
        if choices.tile and len(choices.tile) != 2:
            raise Error(self.written.at("schedule"), "the tile of a product's schedule is [columns, rows]")
        return choices.tile


def resolve(name: Text, written: schema.Gemm) -> Product:
    element = types.scalar(written.type)
    if element.name not in _ACCUMULATORS:
        raise unknown(written.type.location, "type for gemm", written.type, _ACCUMULATORS)
    accumulator = _ACCUMULATORS[element.name]
    output = types.scalar(written.output) if written.output else element if is_float(element) else accumulator
    for given in (*written.inputs, *written.params):
        if given in _OWN_NAMES:
            raise Error(given.location, f"gemm already has something called '{given}'")
        if not written.compute:
            raise Error(given.location, f"there is no 'compute' to read '{given}'")

    merged = accumulator if written.compute else _merged(accumulator, output)

    def text(value: str) -> Text:
        return Text(value, written.at("compute"))

    as_compute = schema.Compute(
        description=written.description,
        each=written.each,
        inputs={text("product"): text(merged.name), **written.inputs},
        outputs={text("c"): text(output.name)},
        params=written.params,
        functions=written.functions,
        compute=written.compute or text("c = saturate(product);"),
    )
    vars(as_compute).update(vars(written))  # the places, for errors
    epilogue = compile_text(kernel.resolve(name, as_compute))
    _check_pointwise(epilogue)
    return Product(written, element, accumulator, merged, output, epilogue)


def _merged(accumulator: ElementType, output: ElementType) -> ElementType:
    """To saturate into another integer type, a result must not have wrapped on the way."""
    if is_float(accumulator) or is_float(output) or output == accumulator:
        return accumulator
    return ULONG if accumulator.kind == output.kind == "unsigned" else LONG


def _check_pointwise(epilogue: Program) -> None:
    for tensor in epilogue.kernel.inputs:
        if (
            tensor.channels
            or tensor.is_stepped
            or tensor.border != epilogue.kernel.border
            or "z" in (tensor.only_axes or "")
        ):
            raise Error(tensor.name.location, "an input of gemm's 'compute' may have only a type and the axes x and y")
    refuse_gathers_and_loops(epilogue)
    refuse_any_channels(epilogue)
    if not is_pointwise(epilogue):
        raise Error(epilogue.kernel.text.location, "gemm's 'compute' sees one element: no offsets, reductions or z")
