"""What a `gemm` kernel computes."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

from ttlgen.errors import Error
from ttlgen.language.arithmetic import LONG, ULONG, is_float
from ttlgen.language.program import Program, compile_text
from ttlgen.lower.epilogue import is_pointwise, refuse_any_channels, refuse_gathers_and_loops
from ttlgen.operators.gemm import terms
from ttlgen.operators.gemm.terms import Terms
from ttlgen.spec import kernel, schema, types
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.text import Text
from ttlgen.spec.types import ElementType

SIZES = ("m", "n", "k")
_OWN_NAMES = (*SIZES, "a", "b", "c", "alpha", "beta", "product", "scratch")


@dataclass(frozen=True)
class Product:
    """A convolution is one too, of its windows and its filters."""

    written: schema.Multiplying
    terms: Terms
    epilogue: Program  # from the input `product`, which comes first, to the output
    fixed: dict[str, int]  # any of SIZES
    register_tile: schema.RegisterTile

    @property
    def element(self) -> ElementType:
        """Of b."""
        return self.terms.b

    @property
    def accumulator(self) -> ElementType:
        return self.terms.accumulator

    @property
    def merged(self) -> ElementType:
        """Of alpha * a * b + beta * c."""
        return self.epilogue.kernel.inputs[0].element

    @property
    def output(self) -> ElementType:
        return self.epilogue.kernel.outputs[0].element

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

    def chosen_tile(self, choices: schema.Choices) -> tuple[int, ...] | None:
        if choices.tile and len(choices.tile) != 2:
            raise Error(self.written.at("schedule"), "the tile of a product's schedule is [columns, rows]")
        return choices.tile


def resolve(name: Text, written: schema.Gemm) -> Product:
    factors = terms.resolve(written, "gemm", ("a", "b"))
    check_names(written, "gemm", (*_OWN_NAMES, *factors.zero_points))
    output = output_of(written, factors)
    merged = factors.accumulator if written.compute else _merged(factors.accumulator, output)
    epilogue = epilogue_of(name, written, written.inputs, merged, ("c", output))
    _check_pointwise(epilogue)
    fixed = {name: size for name in SIZES if (size := getattr(written.shape, name, None))}
    return Product(written, factors, epilogue, fixed, written.tile or schema.RegisterTile())


def output_of(written: schema.Multiplying, factors: Terms) -> ElementType:
    usual = factors.b if is_float(factors.b) else factors.accumulator
    return types.scalar(written.output) if written.output else usual


def check_names(written: schema.Multiplying, op: str, taken: Container[str]) -> None:
    for given in (*written.inputs, *written.params):
        if given in taken:
            raise Error(given.location, f"{op} already has something called '{given}'")
        if not written.compute:
            raise Error(given.location, f"there is no 'compute' to read '{given}'")


def epilogue_of(
    name: Text,
    written: schema.Multiplying,
    inputs: Mapping[Text, Text | schema.Tensor],
    product: ElementType,
    output: tuple[str, ElementType],
) -> Program:
    def text(value: str) -> Text:
        return Text(value, written.at("compute"))

    as_compute = schema.Compute(
        description=written.description,
        each=written.each,
        inputs={text("product"): text(product.name), **inputs},
        outputs={text(output[0]): text(output[1].name)},
        params=written.params,
        functions=written.functions,
        compute=written.compute or text(f"{output[0]} = saturate(product);"),
    )
    vars(as_compute).update(vars(written))  # the places, for errors
    return compile_text(kernel.resolve(name, as_compute))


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
