"""Evaluates `compute` text the plainest way: every value over the whole output and a margin, as a NumPy array.

It starts from the text as written, before any simplification, narrowing or scheduling.
"""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from ttlgen.language import vocabulary
from ttlgen.language.across_rows import REDUCED_AXES, SCANNED_AXES
from ttlgen.language.arithmetic import identity
from ttlgen.language.graph import Expr, Table, in_order
from ttlgen.language.loops import Nests, Parts
from ttlgen.language.program import Program
from ttlgen.measure import values
from ttlgen.measure.values import Array
from ttlgen.spec.kernel import AXES, Border, Parameter, Tensor

Outputs = dict[Tensor, Array]

_UFUNCS = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "neg": np.negative, "abs": np.abs, "min": np.fmin, "max": np.fmax,
    "&": np.bitwise_and, "|": np.bitwise_or, "^": np.bitwise_xor, "~": np.invert,
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal, "!=": np.not_equal,
    "&&": np.logical_and, "||": np.logical_or, "select": np.where, "pow": np.power,
    "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "atan2": np.arctan2, "erf": values.erf,
}  # fmt: skip


class Reference:
    """Arrays have the axes (batch, z, y, x, channel), with a length of 1 for any that their tensor lacks."""

    def __init__(self, program: Program, arguments: Mapping[str, Any], size: tuple[int, int, int]) -> None:
        self.program, self.arguments, self.size, self.nodes = program, arguments, size, program.nodes
        reach: dict[Expr, Any] = {}
        for node in self.nodes:
            own = np.abs(node.detail) if node.op == "tap" else 0
            reach[node] = np.max([(0, 0, 0), *(reach[operand] for operand in node.operands)], axis=0) + own
        self.margin = np.max(list(reach.values()), axis=0)
        self.is_exact = not any(map(_ulps, self.nodes))

    def outcomes(self, noise: np.random.Generator, noisy_runs: int = 12) -> tuple[list[Outputs], list[Outputs]]:
        """Right outputs, several if any operation is inexact; and more for a device that flushes subnormals."""
        noises, self._has_subnormals = [noise] * (0 if self.is_exact else noisy_runs), False
        plain, has_subnormals = self._outputs(self._values()), self._has_subnormals
        kept = [plain, *(self._outputs(self._values(each)) for each in noises)]
        if not has_subnormals:
            return kept, []
        return kept, [self._outputs(self._values(each, flushes=True)) for each in (None, *noises)]

    def _values(self, noise: np.random.Generator | None = None, *, flushes: bool = False) -> dict[Expr, Array]:
        """With `noise`, each inexact operation is out by about as much as it may be, one way or the other."""
        with np.errstate(all="ignore"):
            return self._evaluated(list(self.program.results.values()), {}, noise, flushes)

    def _evaluated(
        self, roots: list[Expr], known: dict[Expr, Array], noise: np.random.Generator | None, flushes: bool
    ) -> dict[Expr, Array]:
        """Adds the roots, and all that they need, to what is known."""
        nests = Nests(roots, set(known))
        last: dict[Parts, list[Array]] = {}
        for node in [node for node in in_order(roots, known, nests.operands) if node not in known]:
            if node.op == "loop":
                if (parts := Parts.of(node)) not in last:
                    last[parts] = self._looped(
                        parts, {each: known[each] for each in nests.captured(parts)}, noise, flushes
                    )
                known[node] = last[parts][node.detail]
                continue
            operands = [known[operand] for operand in node.operands]
            value = self._value(node, operands)
            if noise and (ulps := _ulps(node)):
                scale = self._sum_error(node, operands[0]) if is_sum(node) else np.abs(value)
                error = ulps * np.maximum(
                    scale * np.finfo(node.type.numpy).eps, np.finfo(node.type.numpy).smallest_subnormal
                )
                factor = noise.choice((-1, 1), value.shape) * noise.uniform(1, 2, value.shape)
                value = np.where(np.isfinite(value + error), value + factor * error, value)
            value = values.rounded(np.array(value, ndmin=4), node.type)
            known[node] = value * ~values.is_subnormal(value) if flushes and node.type.kind == "float" else value
            self._has_subnormals |= node.type.kind == "float" and bool(values.is_subnormal(value).any())
        return known

    def _looped(
        self, parts: Parts, captured: dict[Expr, Array], noise: np.random.Generator | None, flushes: bool
    ) -> list[Array]:
        running = [captured[start] for start in parts.starts]
        for iteration in range(captured[parts.count].item()):
            own = {
                parts.iteration: np.array(iteration, np.int32, ndmin=4),
                **dict(zip(parts.variables, running, strict=True)),
            }
            known = self._evaluated(list(parts.nexts), captured | own, noise, flushes)
            running = [known[node] for node in parts.nexts]
        return running

    def _outputs(self, known: dict[Expr, Array]) -> Outputs:
        channels: dict[Tensor, list[Array]] = {}
        for (tensor, _), node in self.program.results.items():
            axes = AXES if tensor.size else filter(tensor.has, AXES)
            channels.setdefault(tensor, []).append(self._inside(known[node], axes))
        whole = {tensor: np.broadcast_arrays(*parts) for tensor, parts in channels.items()}
        return {t: self._histogram(t, [*parts]) if t.size else np.stack(parts, axis=-1) for t, parts in whole.items()}

    def _positions(self, axis: int) -> Array:
        positions = np.arange(-self.margin[axis], self.size[axis] + self.margin[axis], dtype=np.int64)
        return np.expand_dims(positions, tuple(range(1, axis + 1)))

    def _inside(self, array: Array, axes: Iterable[str]) -> Array:
        for axis in map(AXES.index, axes):
            whole = np.broadcast_arrays(array, self._positions(axis))[0]
            array = whole.take(np.arange(self.size[axis]) + self.margin[axis], axis=-1 - axis)
        return array

    def _prefix_sums(self, terms: Array, axis: int) -> Array:
        inside = np.where(self._positions(axis) < 0, 0, terms)
        return inside.cumsum(-1 - axis, np.longdouble if terms.dtype.kind == "f" else None)

    def _sum_error(self, node: Expr, terms: Array) -> Array:
        """In units of the last place."""
        if node.op not in REDUCED_AXES:
            axis = SCANNED_AXES[node.op]
            error: Array = self._prefix_sums(np.abs(terms), axis) * (8 + np.abs(self._positions(axis)) / 4)
            return error
        count = math.prod(self.size[AXES.index(axis)] for axis in REDUCED_AXES[node.op])
        total: Array = _reduced(node, np.abs(self._inside(terms, REDUCED_AXES[node.op])))
        return total * (8 + math.sqrt(count) / 4)

    def _histogram(self, tensor: Tensor, pairs: list[Array]) -> Array:
        """`pairs` has each index, and then its weight."""
        batches = max(len(np.array(each, ndmin=4)) for each in pairs)
        bins = np.zeros((batches, (tensor.size or 0) * tensor.pixel), tensor.element.numpy)
        for index, weight in zip(pairs[::2], pairs[1::2], strict=True):
            np.add.at(bins, (np.arange(batches).reshape(-1, 1, 1, 1), index), weight)
        return bins.reshape(batches, 1, 1, -1, tensor.pixel)

    def _value(self, node: Expr, operands: list[Array]) -> Any:
        match node.op, operands:
            case "const", _:
                return np.array(node.detail, values.working_type(node.type))
            case "param", _:
                return self.arguments[node.detail.name]
            case "position", _:
                return self._positions(node.detail)
            case "size", _:
                return np.int64(self.size[node.detail])
            case "load", _:
                return self._load(*node.detail)
            case "extent", _:
                return np.int64(self.arguments[node.detail[0].name].shape[-2 - node.detail[1]])
            case "gather", indices:
                return self._gather(node.detail.tensor, node.detail.channel, indices)
            case "convert", [value]:
                return value
            case "lookup", [index]:
                table = node.detail.values if isinstance(node.detail, Table) else self.arguments[node.detail.name]
                return np.array(table, values.working_type(node.type))[index]
            case "tap", [stage]:
                return np.roll(stage, [-distance for distance in node.detail], axis=(-1, -2, -3))
            case op, [terms] if op in REDUCED_AXES:
                return _reduced(node, self._inside(terms, REDUCED_AXES[node.op]))
            case op, [terms] if op in SCANNED_AXES:
                return self._prefix_sums(terms, SCANNED_AXES[op])
            case "cast", [value]:
                return (
                    values.truncated(value, node.type)
                    if value.dtype.kind == "f" and node.type.kind != "float"
                    else value
                )
        return (
            _float_operation(node.op, operands) if node.type.kind == "float" else _integer_operation(node.op, operands)
        )

    def _load(self, tensor: Tensor, channel: int, offset: tuple[int, int, int]) -> Array:
        array: Array = self.arguments[tensor.name][..., channel]
        border, is_inside = tensor.border, np.array(True)
        for axis, step in enumerate(tensor.step):
            if tensor.has("xyz"[axis]):
                length = array.shape[-1 - axis]
                wanted = (self._positions(axis) * step.numerator + offset[axis]) // step.denominator
                is_inside = is_inside & (wanted >= 0) & (wanted < length)
                array = array.take(bordered(wanted.ravel(), length, border), axis=-1 - axis)
        return self._filled(tensor, array, is_inside)

    def _gather(self, tensor: Tensor, channel: int, indices: list[Array]) -> Array:
        array: Array = self.arguments[tensor.name][..., channel]
        border, is_inside, places = tensor.border, np.array(True), list[Array]()
        for axis, given in zip("xyz", indices, strict=True):
            index = given if tensor.has(axis) else np.zeros(1, np.int64)
            length = array.shape[-1 - len(places)]
            is_inside = is_inside & ((index >= 0) & (index < length) | (axis not in self.program.axes_of(tensor)))
            period = {"wrap": length, "mirror": max(2 * length - 2, 1)}.get(border.mode)
            near = index % period if period else np.minimum(np.maximum(index, 0), length)
            places.append(bordered(near.astype(np.int64), length, border))
        found: Array = array[np.arange(len(array)).reshape(-1, 1, 1, 1), *places[::-1]]
        return self._filled(tensor, found, is_inside)

    def _filled(self, tensor: Tensor, array: Array, is_inside: Array) -> Array:
        if tensor.border.mode != "constant":
            return array
        fill = self.program.fills[tensor]
        fill = self.arguments[fill.name] if isinstance(fill, Parameter) else fill
        return np.where(is_inside, array, np.array(fill, array.dtype))


def bordered(positions: Array, length: int, border: Border) -> Array:
    """The index that stands for each position. For a constant border, the nearest."""
    pad = int(np.abs(positions).max(initial=0))
    mode: Any = {"mirror": "reflect", "wrap": "wrap"}.get(border.mode, "edge")
    indices: Array = np.pad(np.arange(length), pad, mode)[positions + pad]
    return indices


def _ulps(node: Expr) -> int:
    if node.type.kind != "float" or (node.op in ("/", "sqrt") and node.type.size == 8):
        return 0
    if node.op in vocabulary.MATHS:
        return vocabulary.MATHS[node.op].ulps
    return 3 if node.op == "/" else int(is_sum(node))


def is_sum(node: Expr) -> bool:
    return node.op in SCANNED_AXES or (node.op in REDUCED_AXES and node.detail == "sum")


def _reduced(node: Expr, terms: Array) -> Any:
    kind, axes = node.detail, tuple(-1 - AXES.index(axis) for axis in REDUCED_AXES[node.op])
    if kind == "sum":
        return terms.sum(axes, keepdims=True, dtype=np.longdouble if terms.dtype.kind == "f" else node.type.numpy)
    return _UFUNCS[kind].reduce(terms, axes, keepdims=True, initial=identity(kind, node.type))  # type: ignore[attr-defined]


def _float_operation(op: str, operands: list[Array]) -> Any:
    match op, operands:
        case "/", [a, b]:
            return a / b
        case "round", [a]:
            return np.trunc(a) + np.copysign(np.abs(a - np.trunc(a)) >= 0.5, a)
        case "fma", [a, b, c]:
            exact = np.vectorize(lambda *v: float(Fraction(v[0]) * Fraction(v[1]) + Fraction(v[2])), otypes=[float])
            rough = a.astype(np.longdouble) * b + c
            is_tame = np.abs(rough) < np.finfo(float).max
            return (
                np.where(is_tame, exact(*(np.where(is_tame, v, 0) for v in operands)), rough)
                if a.itemsize == 8
                else rough
            )
    function: Any = _UFUNCS.get(op) or getattr(np, op)
    is_inexact = op in vocabulary.MATHS and vocabulary.MATHS[op].ulps
    return function(*(operand.astype(np.float64) if is_inexact else operand for operand in operands))


def _integer_operation(op: str, operands: list[Array]) -> Any:
    match op, operands:
        case "/" | "%", [a, b]:
            divisor = np.where(b == 0, 1, b).astype(b.dtype)
            remainder = np.fmod(a, np.where(divisor == -1, 1, divisor).astype(b.dtype))
            return np.where(b == 0, 0, remainder if op == "%" else (a - remainder) // divisor).astype(a.dtype)
        case "<<" | ">>", [a, b]:
            count = b & (8 * a.itemsize - 1)
            return a << count if op == "<<" else a >> count
        case "popcount", [a]:
            return sum(a >> a.dtype.type(bit) & a.dtype.type(1) for bit in range(8 * a.itemsize))
        case "requantise", [a, b, shift]:
            left, right = np.clip(shift, 0, 31), -np.clip(shift, -31, 0).astype(np.int64)
            product = np.minimum(((a << left).astype(np.int64) * b + 2**30) >> 31, 2**31 - 1)
            return np.sign(product) * ((np.abs(product) + (1 << right >> 1)) >> right)
    function: Any = _UFUNCS[op]
    return function(*operands)
