"""What the callers of a `gemm` kernel pass."""

from collections.abc import Sequence

from ttlgen.operators.compute.signature import array_operand
from ttlgen.operators.gemm.cpu import column_unit
from ttlgen.operators.gemm.product import SIZES, Product
from ttlgen.operators.gemm.tile import Tile
from ttlgen.operators.interface import Dimension, Interface, Operand, Packing, Scalar
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.types import ElementType


def interface_of(product: Product, entries: tuple[str, ...], tiles: Sequence[Tile]) -> Interface:
    """`tiles` are those of OpenCL on a CPU, whose launcher cannot tell which a device takes."""
    lane_bytes, order = product.accumulator.size, f"gemm {product.element.name} {[tile.vectors for tile in tiles]}"
    epilogue, (m, n, k) = product.epilogue.kernel, product.sizes.values()
    factors = "(a - a_zero) * (b - b_zero)" if product.terms.zero_points else "a * b"
    formula = f"alpha * {factors}" + " + beta * c" * product.has_beta
    text = [f"product = {formula};", *epilogue.text.strip().splitlines()]
    shape = ", ".join(f"{name} = {size}" for name, size in product.fixed.items())
    is_read = "beta" if product.has_beta else None
    return Interface(
        name=epilogue.name,
        origin=epilogue.name.location,
        plain=product.written.plain,
        description=(
            *(epilogue.description or "Multiplies two matrices:").strip().splitlines(),
            "",
            *(f"    {line}" for line in (text if product.written.compute else [f"c = {formula};"])),
            "",
            f"It sums in {product.accumulator.name}{f', with {shape}' * bool(shape)}."
            + " With alpha 0, a and b do not reach the result."
            + " With beta 0, c is not read." * product.has_beta,
        ),
        sizes=tuple(name for name in SIZES if name not in product.fixed),
        operands=(
            _factor("a", product.terms.a, m, k, "m rows and k columns"),
            _factor("b", product.element, k, n, "k rows and n columns", "packing"),
            _like_c(epilogue.outputs[0], m, n, is_output=True, is_read_if=is_read),
            *(_like_c(tensor, m, n) for tensor in product.extras),
            *(array_operand(parameter) for parameter in epilogue.parameters if parameter.size),
        ),
        scalars=(
            Scalar("alpha", product.accumulator, default=1),
            *[Scalar("beta", product.accumulator, default=0)] * product.has_beta,
            *product.terms.scalars,
            *(Scalar(parameter.name, parameter.element) for parameter in epilogue.parameters if not parameter.size),
        ),
        scratch="scratch",
        entries=entries,
        packing=Packing("b", ("1", n, "1", k, "1"), order, column_unit(tiles, lane_bytes), lane_bytes),
    )


def _factor(name: str, element: ElementType, rows: str, columns: str, shape: str, *more: str) -> Operand:
    strides = {"row_stride": rows, "column_stride": columns, "batch_stride": "batches"}
    dimensions = tuple(Dimension(size, f"args->{name}.{stride}") for stride, size in strides.items())
    note = f"Input of {element.name}, {shape}. To transpose it, swap its strides"
    return Operand(name, element, False, (*strides, *more), dimensions, note)


def _like_c(tensor: Tensor, m: str, n: str, is_output: bool = False, is_read_if: str | None = None) -> Operand:
    strides = ({"row_stride": m} if tensor.has("y") else {}) | {"batch_stride": "batches"}
    dimensions = (
        *[Dimension(n, "1")] * tensor.has("x"),
        *(Dimension(size, f"args->{tensor.name}.{stride}") for stride, size in strides.items()),
    )
    shape = " and ".join(["m rows"] * tensor.has("y") + ["n adjacent columns"] * tensor.has("x")) or "one value"
    note = f"{'Output' if is_output else 'Input'} of {tensor.element.name}, {shape}"
    return Operand(tensor.name, tensor.element, is_output, tuple(strides), dimensions, note, is_read_if)
