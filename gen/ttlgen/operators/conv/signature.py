"""What the callers of a `conv` kernel pass."""

from collections.abc import Iterator

from ttlgen.operators.compute.signature import array_operand
from ttlgen.operators.conv.dense import sum_rows
from ttlgen.operators.conv.layer import MAX_SIZE, SIZES, Axis, Layer
from ttlgen.operators.interface import Dimension, Interface, Operand, Packing, Scalar
from ttlgen.spec.kernel import Tensor
from ttlgen.spec.types import ElementType
from ttlgen.targets.instruction_sets import INSTRUCTION_SETS


def interface_of(layer: Layer, entries: tuple[str, ...], order: str) -> Interface:
    """`order` stands for the choices of the schedule that change how weights are packed."""
    product, sizes = layer.product, layer.sizes
    epilogue, lane_bytes = product.epilogue.kernel, product.accumulator.size
    filters = sizes["group_filters"]
    if (layer.groups or 1) > 1:
        filters = f"{sizes['filters']} % {layer.groups} + {sizes['channels']} % {layer.groups} != 0 ? -1 : {filters}"
    return Interface(
        name=epilogue.name,
        origin=epilogue.name.location,
        plain=layer.written.plain,
        description=_description(layer),
        sizes=tuple(name for name in SIZES if name not in layer.fixed),
        operands=(
            _picture("src", product.terms.a, (sizes["channels"], sizes["width"], sizes["height"])),
            _weights(layer),
            _like_dst(epilogue.outputs[0], layer, is_output=True),
            *(_like_dst(tensor, layer) for tensor in product.extras),
            *(array_operand(parameter) for parameter in epilogue.parameters if parameter.size),
        ),
        scalars=(
            *product.terms.scalars,
            *(Scalar(parameter.name, parameter.element) for parameter in epilogue.parameters if not parameter.size),
        ),
        scratch="scratch",
        entries=entries,
        packing=Packing(
            "weights",
            (str(layer.groups or 1), filters, str(layer.taps), sizes["group_channels"], str(sum_rows(layer))),
            f"conv {product.element.name} {layer.written.window} {layer.groups} {order}",
            max(each.bytes for each in INSTRUCTION_SETS) // lane_bytes,
            lane_bytes,
        ),
        refuses_sizes=tuple(_refusals(layer)),
    )


def _description(layer: Layer) -> tuple[str, ...]:
    written, (x, y), kernel = layer.written, (layer.x, layer.y), layer.product.epilogue.kernel
    facts = [
        f"a window of {x.window} x {y.window}",
        *[f"a stride of {x.stride} x {y.stride}"] * (x.stride * y.stride > 1),
        *[f"a dilation of {x.dilation} x {y.dilation}"] * (x.dilation * y.dilation > 1),
        *([f"{layer.groups} groups"] * (layer.groups > 1) if layer.groups else ["a group for each channel"]),
        *(f"{name} = {size}" for name, size in layer.fixed.items()),
    ]
    padding = written.padding if isinstance(written.padding, str) else list(written.padding)
    return (
        *(kernel.description or "Convolves src with weights:").strip().splitlines(),
        "",
        *(f"    {line}" for line in kernel.text.strip().splitlines()),
        "",
        f"It has {', '.join(facts)}, and the padding {padding}. It sums in {layer.product.accumulator.name}.",
        f"dst is {_outputs(x, 'width')} pixels wide, and {_outputs(y, 'height')} high.",
    )


def _outputs(axis: Axis, size: str) -> str:
    more = axis.padding - axis.reach + axis.stride
    padded = f"({size} {'+' if more > 0 else '-'} {abs(more)})" if more else size
    return padded + f" / {axis.stride}" * (axis.stride > 1)


def _refusals(layer: Layer) -> Iterator[str]:
    """The rules of `Layer.problem`, as C."""
    sizes, free = layer.sizes, [name for name in SIZES if name not in layer.fixed]
    for name in free:
        yield f"args->{name} < 0 || args->{name} > {MAX_SIZE // (layer.taps if name == 'channels' else 1)}"
    for name, axis in ("width", layer.x), ("height", layer.y):
        if name in free and not axis.outputs(1):
            yield f"args->{name} > 0 && args->{name} < {axis.reach - axis.padding}"
    if "width" in free or "height" in free:
        yield f"(int64_t){sizes['dst_width']} * {sizes['dst_height']} > {MAX_SIZE}"
    if layer.groups:
        yield from (f"args->{name} % {layer.groups}" for name in SIZES[2:] if name in free and layer.groups > 1)
    elif "channels" in free:
        yield f"args->channels ? {sizes['filters']} % args->channels != 0 : {sizes['filters']} != 0"
    elif "filters" in free:
        yield f"args->filters % {sizes['channels']}"


def _picture(name: str, element: ElementType, sizes: tuple[str, str, str], is_output: bool = False) -> Operand:
    channels, width, height = sizes
    dimensions = (
        Dimension(channels, "1"),
        Dimension(width, channels),
        Dimension(height, f"args->{name}.row_stride"),
        Dimension("batches", f"args->{name}.batch_stride"),
    )
    each = "channels" if name == "src" else "filters"
    note = f"{'Output' if is_output else 'Input'} of {element.name}: rows of adjacent pixels, with `{each}` values each"
    return Operand(name, element, is_output, ("row_stride", "batch_stride"), dimensions, note)


def _weights(layer: Layer) -> Operand:
    sizes, element = layer.sizes, layer.product.element
    length = f"(int64_t){layer.taps} * {sizes['group_channels']}"
    depth = "1" if not layer.groups else "channels" + f" / {layer.groups}" * (layer.groups > 1)
    note = f"Input of {element.name}, a dense array of [filters][{layer.y.window}][{layer.x.window}][{depth}]"
    dimensions = Dimension(length, "1"), Dimension(sizes["filters"], length)
    return Operand("weights", element, False, ("packing",), dimensions, note)


def _like_dst(tensor: Tensor, layer: Layer, is_output: bool = False) -> Operand:
    sizes = layer.sizes
    if tensor.has("y"):
        extent = sizes["filters"], sizes["dst_width"], sizes["dst_height"]
        return _picture(tensor.name, tensor.element, extent, is_output)
    dimensions = (
        *[Dimension(sizes["filters"], "1")] * tensor.has("x"),
        Dimension("batches", f"args->{tensor.name}.batch_stride"),
    )
    note = f"Input of {tensor.element.name}, one value{' for each filter' * tensor.has('x')}"
    return Operand(tensor.name, tensor.element, False, ("batch_stride",), dimensions, note)
