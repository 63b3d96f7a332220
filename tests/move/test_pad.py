import numpy as np
import pytest
from movers import TARGETS, assert_same_bits, call, inset, kernel

PADS = [
    (np.uint8, {"mode": "constant"}, {"type": "uchar"}),
    (np.uint8, {"mode": "reflect"}, {"type": "uchar", "border": "mirror", "channels": 3}),
    (np.int16, {"mode": "wrap"}, {"type": "short", "border": "wrap", "rank": 3, "channels": 2, "planar": True}),
    (np.float32, {"mode": "edge"}, {"type": "float", "border": "clamp"}),
    (np.float64, {"constant_values": -np.inf}, {"type": "double", "border": {"constant": "-inf"}, "rank": 3}),
]


@pytest.mark.parametrize("target", [*TARGETS, "plain"])
@pytest.mark.parametrize(("dtype", "like", "keys"), PADS)
def test_pad_matches_numpy(target, dtype, like, keys):
    mover, random = kernel(target, "-DTTLGEN_STREAM_BYTES=9000", op="pad", **keys), np.random.default_rng(1)
    rank, channels = keys.get("rank", 2), [keys["channels"]] if "channels" in keys else []
    for widest, batches in ((3, 2), (3, 11), (40, 5), (1500, 2)) * 6:
        front, back = ([batches, *channels], []) if keys.get("planar") else ([batches], channels)
        sizes = [*random.integers(1, 6, rank - 1), random.integers(1, widest)]
        margins = random.integers(-2, random.choice((3, 9, 40 if rank == 2 else 9)), (rank, 2))
        src = inset(random, (*front, *sizes, *back), dtype, dense=len(back))
        wanted = np.pad(src, [(0, 0)] * len(front) + np.maximum(margins, 0).tolist() + [(0, 0)] * len(back), **like)
        crops = (slice(-min(before, 0), min(after, 0) or None) for before, after in margins)
        wanted = wanted[(*[slice(None)] * len(front), *crops)]
        if wanted.size:
            corner = dict(zip(("left", "top", "front"), margins[::-1, 0], strict=False))
            dst = inset(random, wanted.shape, dtype, dense=len(back))
            assert_same_bits(call(target, mover, src, dst, **corner), wanted)


@pytest.mark.parametrize("target", TARGETS)
def test_only_a_constant_can_pad_nothing(target):
    zeros, edges = (kernel(target, "-DTTLGEN_STREAM_BYTES=9000", op="pad", **PADS[k][2]) for k in (0, 3))
    assert not zeros(src=np.ones((2, 0), np.uint8), dst=np.ones((3, 50), np.uint8), left=1).any()
    with pytest.raises(ValueError, match="an input is empty"):
        edges(src=np.ones((2, 0), np.float32), dst=np.ones((3, 50), np.float32))
    with pytest.raises(ValueError, match="needs 'dst'"):
        edges(src=np.ones((2, 2), np.float32))
