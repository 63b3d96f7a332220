"""What a `gemm` kernel computes, and what its callers pass."""

from dataclasses import dataclass

from ttlgen.compute.arithmetic import FLOAT, INT, UINT, is_float
from ttlgen.compute.program import Program, compile_text
from ttlgen.errors import Error, unknown
from ttlgen.kernels.compute.signature import array_operand
from ttlgen.kernels.interface import Dimension, Interface, Operand, Scalar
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

    def text(value: str) -> Text:
        return Text(value, written.at("compute"))

    as_compute = schema.Compute(
        description=written.description,
        each=written.each,
        inputs={text("product"): text(accumulator.name), **written.inputs},
        outputs={text("c"): text(output.name)},
        params=written.params,
        compute=written.compute or text("c = product;"),
    )
    vars(as_compute).update(vars(written))  # the places, for errors
    epilogue = compile_text(kernel.resolve(name, as_compute))
    _check_pointwise(epilogue)
    return Product(written, element, accumulator, output, epilogue)


def _check_pointwise(epilogue: Program) -> None:
    for tensor in epilogue.kernel.inputs:
        if tensor.channels or tensor.is_stepped or "z" in (tensor.only_axes or ""):
            raise Error(tensor.name.location, "an input of gemm's 'compute' may have only a type and the axes x and y")
    reaches = (n.op in ("tap", "reduce") or (n.op == "load" and any(n.detail.offset)) for n in epilogue.nodes)
    if any(reaches) or epilogue.rank > 2:
        raise Error(epilogue.kernel.text.location, "gemm's 'compute' sees one element: no offsets, reductions or z")


def interface_of(product: Product) -> Interface:
    epilogue, (m, n, k) = product.epilogue.kernel, product.sizes.values()
    formula = "alpha * a * b" + " + beta * c" * product.has_beta
    text = [f"product = {formula};", *epilogue.text.strip().splitlines()]
    shape = ", ".join(f"{name} = {size}" for name, size in product.fixed.items())
    is_read = "beta" if product.has_beta else None
    return Interface(
        name=epilogue.name,
        origin=epilogue.name.location,
        description=(
            *(epilogue.description or "Multiplies two matrices:").strip().splitlines(),
            "",
            *(f"    {line}" for line in (text if product.written.compute else [f"c = {formula};"])),
            "",
            f"It sums in {product.accumulator.name}{f', with {shape}' * bool(shape)}."
            + " With beta 0, c is not read." * product.has_beta,
        ),
        sizes=tuple(name for name in SIZES if name not in product.fixed),
        operands=(
            _factor("a", product.element, m, k, "m rows and k columns"),
            _factor("b", product.element, k, n, "k rows and n columns"),
            _like_c(epilogue.outputs[0], m, n, is_output=True, is_read_if=is_read),
            *(_like_c(tensor, m, n) for tensor in product.extras),
            *(array_operand(parameter) for parameter in epilogue.parameters if parameter.size),
        ),
        scalars=(
            Scalar("alpha", product.accumulator, default=1),
            *[Scalar("beta", product.accumulator, default=0)] * product.has_beta,
            *(Scalar(parameter.name, parameter.element) for parameter in epilogue.parameters if not parameter.size),
        ),
        scratch="scratch",
        entries=("cpu", "gpu_elements", "gpu_tiny", "gpu_small", "gpu_medium", "gpu_large"),
    )


def _factor(name: str, element: ElementType, rows: str, columns: str, shape: str) -> Operand:
    strides = {"row_stride": rows, "column_stride": columns, "batch_stride": "batches"}
    dimensions = tuple(Dimension(size, f"args->{name}.{stride}") for stride, size in strides.items())
    note = f"Input of {element.name}, {shape}. To transpose it, swap its strides"
    return Operand(name, element, False, tuple(strides), dimensions, note)


def _like_c(tensor: Tensor, m: str, n: str, is_output: bool = False, is_read_if: str | None = None) -> Operand:
    strides = ({"row_stride": m} if tensor.has("y") else {}) | {"batch_stride": "batches"}
    dimensions = (
        *[Dimension(n, "1")] * tensor.has("x"),
        *(Dimension(size, f"args->{tensor.name}.{stride}") for stride, size in strides.items()),
    )
    shape = " and ".join(["m rows"] * tensor.has("y") + ["n adjacent columns"] * tensor.has("x")) or "one value"
    note = f"{'Output' if is_output else 'Input'} of {tensor.element.name}, {shape}"
    return Operand(tensor.name, tensor.element, is_output, tuple(strides), dimensions, note, is_read_if)
