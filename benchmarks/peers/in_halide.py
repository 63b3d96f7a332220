"""The kernels in Halide, with sizes and scalars known to its compiler, and a few schedules of which the best counts."""

import os

import halide as hl
import numpy as np

x, y, z, c, strip, row = (hl.Var(name) for name in ("x", "y", "z", "c", "strip", "row"))
SMOOTH = {"sobel3": (1, 2, 1), "sobel5": (1, 4, 6, 4, 1), "sobel7": (1, 6, 15, 20, 15, 6, 1), "scharr": (3, 10, 3)}
SLOPE = {"sobel5": (-1, -2, 0, 2, 1), "sobel7": (-1, -4, -5, 0, 5, 4, 1)}


def cast(dtype):
    kinds = {"i": hl.Int, "u": hl.UInt, "f": hl.Float}
    return lambda value: hl.cast(kinds[np.dtype(dtype).kind](8 * np.dtype(dtype).itemsize), value)


u8, i16, u16, i32, f32 = map(cast, (np.uint8, np.int16, np.uint16, np.int32, np.float32))


def weighted(weights, tap):
    terms = [w * tap(k - len(weights) // 2) for k, w in enumerate(weights) if w]
    return sum(terms[1:], terms[0])


def to_byte(value):
    return u8(hl.clamp(hl.round(value), 0, 255))


class Pipeline:
    def __init__(self, given, staged):
        self.given, self.staged, self.stages, self.per_row = given, staged, [], []
        self.buffers = {name: hl.Buffer(value) for name, value in given.items() if isinstance(value, np.ndarray)}

    def stage(self, value, always=False):
        function = hl.Func()
        function[(x, y, z) if self.is_volume else (x, y)] = value
        if self.staged or always:
            self.stages.append(function)
        return function

    @property
    def is_volume(self):
        return "side" in self.given or "weights" in self.given

    def reduce(self, kind, term):
        """Over a row, in 16 lanes."""
        width = self.buffers["src"].width()
        start, join = (f32(0), lambda a, b: a + b) if kind == "sum" else (f32(-np.inf), hl.max)
        total, column, lane, outer, inner = hl.Func(), hl.RDom([(0, width)]), hl.Var(), hl.RVar(), hl.RVar()
        total[y] = start
        total[y] = join(total[y], term(column.x))
        lanes = total.update().split(column.x, outer, inner, 16, hl.TailStrategy.GuardWithIf).rfactor(inner, lane)
        lanes.compute_at(total, y).vectorize(lane).update().vectorize(lane)
        self.per_row.append(total)
        return total[y]

    def gradients(self, name, wide=i16):
        src = hl.BoundaryConditions.repeat_edge(self.buffers["src"])
        smooth, slope = SMOOTH.get(name, (1, 2, 1)), SLOPE.get(name, (-1, 0, 1))
        down = [self.stage(weighted(w, lambda k: i16(src[x, y + k]))) for w in (smooth, slope)]
        return [weighted(w, lambda k, f=f: wide(f[x + k, y])) for w, f in zip((slope, smooth), down, strict=True)]

    def blurred(self, weights, step=1):
        src = hl.BoundaryConditions.mirror_interior(self.buffers["src"])
        column = self.stage(weighted(weights, lambda k: u16(src[x, step * y + k])))
        total = sum(weights) ** 2
        return (weighted(weights, lambda k: column[step * x + k, y]) + total // 2) / total

    def define(self, name):
        src, number = self.buffers.get("src"), lambda key: f32(float(np.float32(self.given[key])))
        match name:
            case "sobel3" | "sobel5" | "sobel7" | "scharr":
                return self.gradients(name, i32 if name == "sobel7" else i16)
            case "edges":
                gx, gy = self.gradients(name)
                return [to_byte(number("gain") * f32(hl.abs(gx) + hl.abs(gy)))]
            case "magnitude":
                gx, gy = map(f32, self.gradients(name))
                return [hl.sqrt(gx * gx + gy * gy)]
            case "harris":
                gx, gy = (self.stage(f32(g), always=True)[x, y] for g in self.gradients(name))
                products = [self.stage(p) for p in (gx * gx, gx * gy, gy * gy)]
                columns = [self.stage(weighted((1, 1, 1), lambda k, p=p: p[x, y + k]), True) for p in products]
                a, b, d = (weighted((1, 1, 1), lambda k, f=f: f[x + k, y]) for f in columns)
                return [(a * d - b * b - number("k") * (a + d) * (a + d)) * f32(float(np.float32(3060.0**-4)))]
            case "gaussian3" | "gaussian5" | "box3" | "box5" | "pyramid_down":
                weights = {"gaussian3": (1, 2, 1), "box3": (1,) * 3, "box5": (1,) * 5}.get(name, (1, 4, 6, 4, 1))
                return [u8(self.blurred(weights, 2 if name == "pyramid_down" else 1))]
            case "unsharp":
                detail = i16(src[x, y]) - i16(self.blurred((1, 4, 6, 4, 1)))
                return [to_byte(f32(src[x, y]) + number("amount") * f32(detail))]
            case "seven_point":
                s = hl.BoundaryConditions.constant_exterior(src, 0)
                around = s[x - 1, y, z] + s[x + 1, y, z] + s[x, y - 1, z] + s[x, y + 1, z] + s[x, y, z - 1]
                return [number("centre") * s[x, y, z] + number("side") * (around + s[x, y, z + 1])]
            case "depthwise3":
                s, weights = hl.BoundaryConditions.constant_exterior(src, 0), self.buffers["weights"]
                return [sum(weights[k, z] * s[x + k % 3 - 1, y + k // 3 - 1, z] for k in range(9))]
            case "rgb_to_grey":
                return [u8((sum(w * i32(src[k, x, y]) for k, w in enumerate((9798, 19235, 3735))) + 16384) >> 15)]
            case "select_uchar":
                condition, a, b = (buffer[x, y] for buffer in self.buffers.values())
                return [hl.select(condition != 0, a, b)]
            case "cast_float_to_half":
                return [hl.cast(hl.Float(16), src[x, y])]
            case "cast_float_to_uchar":
                return [to_byte(src[x, y])]
            case "quantise":
                return [to_byte(src[x, y] / number("scale") + self.given["offset"])]
            case "dequantise":
                return [f32(i32(src[x, y]) - self.given["offset"]) * number("scale")]
            case "max_pool_uchar" | "max_pool_float":
                return [hl.max(*(src[2 * x + k % 2, 2 * y + k // 2] for k in range(4)))]
            case "softmax":
                e = self.stage(hl.exp(src[x, y] - self.reduce("max", lambda at: src[at, y])), always=True)
                return [e[x, y] * (1 / self.reduce("sum", lambda at: e[at, y]))]
            case "rms_norm":
                square = self.reduce("sum", lambda at: src[at, y] * src[at, y]) / src.width()
                return [src[x, y] * (1 / hl.sqrt(square + f32(float(np.float32(1e-5))))) * self.buffers["gamma"][x]]
            case "vignette":
                u, v = f32(x) / src.width() - f32(0.5), f32(y) / src.height() - f32(0.5)
                return [to_byte(f32(src[x, y]) * (1 - u * u - v * v))]
            case "layer_norm":
                mean = self.reduce("sum", lambda at: src[at, y]) / src.width()
                variance = self.reduce("sum", lambda at: (src[at, y] - mean) * (src[at, y] - mean)) / src.width()
                scale = 1 / hl.sqrt(variance + number("epsilon"))
                return [(src[x, y] - mean) * scale * self.buffers["gamma"][x] + self.buffers["beta"][x]]


def scheduled(pipeline, values, out, threads):
    result = hl.Func()
    result[(x, y, z) if pipeline.is_volume else (x, y)] = tuple(values) if len(values) > 1 else values[0]
    lanes = min(32 if out[0].itemsize < 4 else 16, out[0].shape[-1])
    result.split(y, strip, row, min(64, out[0].shape[-2])).vectorize(x, lanes)
    if threads > 1 and out[0].size > 1 << 16:
        result.parallel(z if pipeline.is_volume else strip)
    for stage in pipeline.stages:
        stage.store_at(result, strip).compute_at(result, row).vectorize(x, min(lanes, 16))
    for total in pipeline.per_row:
        total.compute_at(result, row)
    compiled, buffers = result.compile_to_callable([]), [hl.Buffer(array) for array in out]
    return lambda: compiled(*buffers) or (out if len(out) > 1 else out[0])


def variants(name, given, out, threads):
    os.environ["HL_NUM_THREADS"] = str(threads)
    runs = {}
    for staged in (False, True):
        pipeline = Pipeline(given, staged)
        values = pipeline.define(name)
        if values and (not staged or (pipeline.stages and not pipeline.per_row)):
            runs[f"Halide:{'staged' if staged else 'inlined'}"] = scheduled(pipeline, values, out, threads)
    return runs
