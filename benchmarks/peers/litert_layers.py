"""One convolutional layer of LiteRT's, with the arguments of a `conv` kernel."""

from typing import NamedTuple

import numpy as np

from peers.litert import Operator, Tensor, operator, schema


class Geometry(NamedTuple):
    stride: tuple[int, int]  # along x and y, as is the dilation
    is_depthwise: bool
    padding: str = "same"
    dilation: tuple[int, int] = (1, 1)


class Quantisation(NamedTuple):
    """src and dst have a scale of 1."""

    scales: np.ndarray  # of each filter's weights, or one for all
    src_zero: int
    dst_zero: int
    weights_zero: int = 0

    def arguments(self, filters: int) -> dict[str, object]:
        """Each scale is multiplier * 2^(shift - 31)."""
        fraction, shift = np.frexp(np.broadcast_to(self.scales, filters).astype(float))
        zeros = {name: zero for name, zero in self._asdict().items() if name != "scales"}
        return {"multiplier": np.int32(fraction * 2**31), "shift": np.int32(shift), **zeros}


def layer(
    geometry: Geometry,
    arrays: tuple[np.ndarray, ...],
    quantisation: Quantisation | None,
    threads: int | None,
) -> Operator:
    """Of src, weights, bias and dst. Floats are clamped from 0 to 6. With no threads, it is the reference kernel."""
    (src, weights, bias, dst), is_depthwise = arrays, geometry.is_depthwise
    options = schema.DepthwiseConv2DOptionsT() if is_depthwise else schema.Conv2DOptionsT()
    (options.strideW, options.strideH), (options.dilationWFactor, options.dilationHFactor) = (
        geometry.stride,
        geometry.dilation,
    )
    options.padding = getattr(schema.Padding, geometry.padding.upper())
    if is_depthwise:
        weights, options.depthMultiplier = weights.transpose(3, 1, 2, 0), len(weights) // src.shape[-1]
    if quantisation:
        scales, src_zero, dst_zero, weights_zero = quantisation
        constants = Tensor(weights, scales, weights_zero, True, 3 * is_depthwise), Tensor(bias, scales, 0, True)
        inputs, output = (Tensor(src, 1.0, src_zero), *constants), Tensor(dst, 1.0, dst_zero)
    else:
        options.fusedActivationFunction = schema.ActivationFunctionType.RELU6
        inputs, output = (Tensor(src), Tensor(weights, is_constant=True), Tensor(bias, is_constant=True)), Tensor(dst)
    return operator("DEPTHWISE_CONV_2D" if is_depthwise else "CONV_2D", inputs, output, threads, options)
