"""Arguments for the programs in jobs.h, with NumPy's results. Shapes and offsets are (x, y, z)."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np

BORDERS = ["zero", "constant", "edge", "reflect", "wrap"]  # the last three as np.pad calls them
CONSTANT = [9, 8, 7, 6, 5, 4, 3, 2, 1, 10, 11, 12, 13, 14, 15, 16]
CALLS = ["import_plain", "export_plain", "import_blocking", "export_blocking", "import_clipped", "import_border"]
SCHEMES = ["double_scheme", "simplex_scheme", "duplex_scheme", "ring_scheme"]
RING_DEPTH = 4
INT_MAX = 2**31 - 1
NONE = (0, 0, 0)


@dataclass
class Job:
    program: str
    numbers: list
    before: tuple = field(repr=False)  # the bytes of a and b
    after: tuple = field(repr=False)
    local_sizes: tuple = (1, 1, 1, 1)
    groups: int = 1
    group: tuple = (2, 1, 1)  # the size of each, in OpenCL

    def check(self, a, b):
        for got, wanted in zip((a, b), self.after, strict=True):
            np.testing.assert_array_equal(got, wanted, err_msg=f"{self.program} {self.numbers}")


class Tensor:
    """Random nonzero bytes that end at the last element, and a view of them as [z, y, x, byte]."""

    def __init__(self, shape, size, layout=None, start=0):
        self.layout = layout or (shape[0], shape[0] * shape[1])
        strides = (self.layout[1] * size, self.layout[0] * size, size, 1)
        extent = (*shape[::-1], size)
        length = start + 1 + (sum((n - 1) * step for n, step in zip(extent, strides, strict=True)) if all(shape) else 0)
        self.bytes = np.random.default_rng(length).integers(1, 256, length, np.uint8)
        self.original = self.bytes.copy()
        self.view = np.lib.stride_tricks.as_strided(self.bytes[start:], extent, strides)


def window(array, shape, offset):
    return array[tuple(slice(at, at + n) for at, n in zip(offset[::-1], shape[::-1], strict=True))]


def bordered(view, shape, offset, border="zero"):
    if border in ("zero", "constant") or not view.size:
        result = np.zeros((*shape[::-1], view.shape[3]), np.uint8)
        result[:] = CONSTANT[: view.shape[3]] if border == "constant" else 0
        for place in np.ndindex(result.shape[:3]):
            source = tuple(p + at for p, at in zip(place, offset[::-1], strict=True))
            if all(0 <= p < n for p, n in zip(source, view.shape, strict=False)):
                result[place] = view[source]
        return result
    margins = [abs(at) + n for at, n in zip(offset, shape, strict=True)]
    for axis, margin in enumerate(margins[::-1]):
        view = view.take(np.pad(np.arange(view.shape[axis]), margin, border), axis)
    return window(view, shape, [at + margin for at, margin in zip(offset, margins, strict=True)])


def transfer(call, whole, shape, offset=NONE, size=1, layouts=(None, None), starts=(0, 0), border="zero"):
    external, internal = Tensor(whole, size, layouts[0], starts[0]), Tensor(shape, size, layouts[1], starts[1])
    if call.startswith("export"):
        window(external.view, shape, offset)[:] = internal.view
    else:
        internal.view[:] = bordered(external.view, shape, offset, border)
    numbers = [BORDERS.index(border), size, *starts, internal.bytes.size, *whole]
    numbers += [*external.layout, *internal.layout, *shape, *offset]
    before, after = (external.original, internal.original), (external.bytes, internal.bytes)
    return Job(call, numbers, before, after, (internal.bytes.size, 1, 1, 1))


def pipeline(scheme, space, tile, halo=(0,) * 6, sizes=(1, 1), layouts=(None, None), groups=1, order=0, rounds=INT_MAX):
    source, target = (Tensor(space, size, layout) for size, layout in zip(sizes, layouts, strict=True))
    reach = [halo[2 * axis] + halo[2 * axis + 1] for axis in range(3)]
    padded = bordered(source.view, np.add(space, reach), [-n for n in halo[::2]]).astype(int)
    byte = np.arange(sizes[1]) % sizes[0]
    _, y, x, _ = np.indices(target.view.shape)
    result = window(padded, space, NONE)[..., byte] + 3 * window(padded, space, reach)[..., byte]
    result += 5 * window(padded, space, (reach[0], 0, 0))[..., -1:] + x + 7 * (y - halo[2]) + space[0]
    for place in walk(space, tile)[order][: rounds * groups]:
        window(target.view, place[:3], place[3:])[:] = window(result, place[:3], place[3:]) % 256
    largest = np.minimum(space, tile)
    room_in, room_out = (max(1, int(n)) for n in (np.prod(largest + reach) * sizes[0], np.prod(largest) * sizes[1]))
    rooms = (max(room_in, room_out),) * 4 if scheme == "simplex_scheme" else (room_in, room_in, room_out, room_out)
    if scheme == "ring_scheme":
        rooms = (RING_DEPTH * room_in, 1, RING_DEPTH * room_out, 1)
    numbers = [order, rounds, *sizes, room_in, room_out, *space, *tile, *halo, *source.layout, *target.layout]
    return Job(scheme, numbers, (source.original, target.original), (source.bytes, target.bytes), rooms, groups)


def runs(size, tile, overlap, before, after):
    """The (length, start) of each tile along one axis, found by walking it."""
    if tile <= overlap:
        return []
    return [(min(tile, size + after - at), at) for at in range(-before, size + after - overlap, tile - overlap)]


def axes(space, tile, overlap, augmentation):
    return [runs(*axis) for axis in zip(space, tile, overlap, augmentation[::2], augmentation[1::2], strict=True)]


def walk(space, tile, overlap=NONE, augmentation=(0,) * 6):
    """Each tile's shape and offset, in row-major and in column-major order."""
    xs, ys, zs = axes(space, tile, overlap, augmentation)
    by_row = [(w, h, d, x, y, z) for (d, z), (h, y), (w, x) in itertools.product(zs, ys, xs)]
    return by_row, sorted(by_row, key=lambda place: (place[5], place[3], place[4]))


def tiles_job(space, tile, overlap, augmentation, counts, found):
    """`found` has the row-major and the column-major tile of some ids."""
    ids = np.array(list(found), np.int32).view(np.uint8)
    wanted = np.array([*counts, math.prod(counts), *np.ravel(list(found.values()))], np.int32).view(np.uint8)
    numbers = [*space, *tile, *overlap, *augmentation, len(found)]
    return Job("tiles", numbers, (ids, np.ones_like(wanted)), (ids, wanted))


def tiles(space, tile, overlap=NONE, augmentation=(0,) * 6):
    found = dict(enumerate(zip(*walk(space, tile, overlap, augmentation), strict=True)))
    found |= dict.fromkeys([len(found), len(found) + 1, -1, INT_MAX, -INT_MAX - 1], [[0] * 6] * 2)
    counts = [len(axis) for axis in axes(space, tile, overlap, augmentation)]
    return tiles_job(space, tile, overlap, augmentation, counts, found)


def regressions():
    """Small inputs that are easy to get wrong, by what they check."""
    one, clipped, last = (1, 1, 1), "import_clipped", (1023, 1, 1, 2**31 - 1024, 0, 0)
    return {
        "planes do not overlap": [pipeline(scheme, (2, 1, 2), (2, 1, 2)) for scheme in SCHEMES],
        "output planes are dense": [pipeline("simplex_scheme", (1, 2, 2), (1, 2, 2))],
        "z is clipped": [transfer(clipped, one, (1, 1, 3), (0, 0, -1))],
        "a tile wholly outside is zero": [
            transfer(clipped, one, (2, 2, 2), at, 8, ((2**31 - 1, 2**31 - 1), None))
            for far in (-2, 2, INT_MAX, -INT_MAX - 1)
            for at in ((far, 0, 0), (0, far, 0), (0, 0, far), (far, far, far))
        ],
        "gaps between rows stay": [transfer(clipped, (1, 2, 1), (1, 2, 1), layouts=(None, (2, 4)))],
        "zeros follow plane spacing": [transfer(clipped, (1, 1, 2), (2, 1, 2), (-1, 0, 0), layouts=(None, (2, 3)))],
        "unused spacings may be 0": [transfer(call, (2, 1, 1), (2, 1, 1), layouts=((0, 0), (0, 0))) for call in CALLS],
        "invalid ids give empty tiles": [tiles(one, one), tiles((0, 1, 1), one), tiles(one, (0, 1, 1))],
        "too much overlap gives no tiles": [
            tiles(space, tile, overlap)
            for space, tile in (((8, 8, 1), (2, 2, 1)), (one, (4, 4, 1)))
            for overlap in ((3, 3, 0), (3, 0, 0))
        ],
        "a halo may reach 256": [tiles((9, 1, 1), (516, 1, 1), (512, 0, 0), (256, 256, 0, 0, 0, 0))],
        "counts do not overflow": [
            tiles_job((INT_MAX, 1, 1), (1024, 1, 1), NONE, (0,) * 6, (2**21, 1, 1), {2**21 - 1: (last, last)})
        ],
        "element sizes are independent": [pipeline(scheme, (3, 1, 1), (2, 1, 1), sizes=(1, 2)) for scheme in SCHEMES],
        "a blocking import has arrived": [transfer("import_blocking", (2, 2, 1), (1, 2, 1))],
        "a scheme may have no tile": [pipeline(scheme, (0, 1, 1), one) for scheme in SCHEMES],
        "each zero has one writer": [transfer(clipped, one, (2, 1, 1), (-1, 0, 0))],
        "simplex exports before it refills": [pipeline("simplex_scheme", (1, 3, 1), one, (1, 0, 0, 0, 0, 0))],
        "finish waits": [pipeline(scheme, (2, 2, 1), one, rounds=n) for scheme in SCHEMES for n in (0, 1)],
        "an empty box moves nothing": [
            transfer(call, (2, 2, 2), shape) for call in CALLS for shape in ((0, 1, 1), (1, 0, 1), (1, 1, 0))
        ],
        "an empty tensor has nothing to repeat": [
            transfer("import_border", (0, 1, 1), (2, 1, 1), border=border) for border in BORDERS
        ],
        "aligned words go whole": [
            *(transfer(call, (24, 3, 2), (n, 2, 2), (4, 1, 0), 4) for call in CALLS for n in (3, 4, 20)),
            *(
                pipeline(scheme, (48, 5, 1), (8, 2, 1), (n, n, 1, 0, 0, 0), (4, 4))
                for scheme in SCHEMES
                for n in (1, 4)
            ),
        ],
        "rows may be broadcast": [transfer("import_plain", (3, 2, 2), (3, 2, 2), layouts=((0, 1), None))],
    }
