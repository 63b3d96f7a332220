import numpy as np
import pytest
from movers import AVX2, NARROW, TARGETS, assert_same_bits, call, inset, kernel, noise, recipe_of

from ttlgen import Error

DTYPES = {"uchar": np.uint8, "half": np.float16, "float": np.float32, "long": np.int64}
STREAMING = "-DTTLGEN_STREAM_BYTES=60000"
BUILDS = [
    *(("c", element, STREAMING) for element in DTYPES),
    *(("gpu", element, "") for element in DTYPES),
    ("c", "half", NARROW),
    ("c", "uchar", f"{AVX2} {STREAMING}"),
    ("cpu", "float", ""),
    ("plain", "half", ""),
]
each_build = pytest.mark.parametrize(("target", "element", "flags"), BUILDS)


def random_view(random, shape, dtype, steps):
    """A view of this shape, whose axes lie in any order, with any of these steps."""
    order, steps = random.permutation(len(shape)), random.choice(steps, len(shape))
    parent = inset(random, (np.array(shape) * np.maximum(abs(steps), 1))[order], dtype).transpose(np.argsort(order))
    view = parent[tuple(slice(None, None, step) if step else slice(1) for step in steps)]
    return np.broadcast_to(view, shape) if 0 in steps else view


@each_build
def test_any_view_goes_to_any_other(target, element, flags):
    mover, random = kernel(target, flags, op="copy", type=element), np.random.default_rng(1)
    for _ in range(120):
        rank = random.integers(1, 7)
        shape = random.integers(1, (3000, 200, 40, 12, 6, 4)[rank - 1] + 1, rank)
        src = random_view(random, shape, DTYPES[element], (1, 1, 1, 1, -1, 2, -3, 0))
        dst = random_view(random, shape, DTYPES[element], (1, 1, 1, 1, -1, 2))
        assert_same_bits(call(target, mover, src, dst), src)


@each_build
def test_transposes_at_the_edges_of_tiles(target, element, flags):
    mover, random = kernel(target, flags, op="copy", type=element), np.random.default_rng(2)
    sizes = (8, 17, 31, 33, 64, 121, 128, 225, 256, 257, 449, 512, 515, 1027)
    for height in sizes:
        for width in random.choice(sizes[:10], 2):
            for make in (noise, inset):
                src, dst = (make(random, shape, DTYPES[element]) for shape in ((height, width), (width, height)))
                assert_same_bits(call(target, mover, src.T, dst), src.T)


@each_build
def test_pictures_turn_with_any_number_of_channels(target, element, flags):
    mover, random = kernel(target, flags, op="copy", type=element), np.random.default_rng(5)
    for shape in ((150, 201, 3), (520, 45, 3), (257, 64, 2), (250, 19, 7), (70, 11, 31), (2, 35, 12, 64)):
        picture = inset(random, shape, DTYPES[element], dense=1)
        for src in (picture.swapaxes(-2, -3), np.rot90(picture, 1, (-3, -2)), np.rot90(picture, -1, (-3, -2))):
            assert_same_bits(call(target, mover, src, inset(random, src.shape, src.dtype, dense=1)), src)


@pytest.mark.parametrize(("target", "tile"), [("c", [32, 32]), ("gpu", [256, 32])])
@pytest.mark.slow
def test_a_chosen_tile_changes_no_result(target, tile):
    mover = kernel(target, STREAMING, op="copy", type="half", schedule={target: {"tile": tile, "group": 96}})
    random = np.random.default_rng(6)
    for shape in ((300, 528), (131, 77), (1040, 258)):
        for src in (noise(random, shape, np.float16).T, inset(random, shape, np.float16)):
            assert_same_bits(call(target, mover, src, noise(random, src.shape, src.dtype)), src)


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ({"c": {"tile": [100, 64]}}, "each a power of two from 16 to 1024"),
        ({"cpu": {"tile": [64]}}, "has two sides"),
        ({"gpu": {"tile": [128, 128]}}, "takes 65536 bytes, and may take 32768"),
    ],
)
def test_a_tile_that_cannot_be_is_refused(schedule, cause):
    with pytest.raises(Error, match=rf"spec.yaml:\d+:\d+: error: .*{cause}"):
        list(recipe_of(op="copy", type="float", schedule=schedule).design.outputs(["c", "opencl"]))


@each_build
def test_channels_split_and_merge(target, element, flags):
    mover, random = kernel(target, flags, op="copy", type=element), np.random.default_rng(3)
    for channels in (2, 3, 4, 5, 7, 15, 17, 31, 32):
        for pixels in (5, 17, 41, 65, 130, 4099 if channels > 5 else 23001):
            mixed = inset(random, (2, pixels, channels), DTYPES[element], dense=1)
            planes = inset(random, (2, channels, pixels), DTYPES[element])
            assert_same_bits(call(target, mover, mixed.swapaxes(1, 2), planes), mixed.swapaxes(1, 2))
            merged = call(target, mover, planes.swapaxes(1, 2), inset(random, mixed.shape, mixed.dtype, dense=1))
            assert_same_bits(merged, mixed)


@each_build
def test_rows_of_every_length_and_alignment(target, element, flags):
    mover, random = kernel(target, flags, op="copy", type=element), np.random.default_rng(4)
    for length in (*range(1, 70, 3), 1031, 70001):
        for step in (1, -1, 2, 5):
            src = inset(random, (3 if length > 20 else 101, length * abs(step)), DTYPES[element])[:, ::step]
            assert_same_bits(call(target, mover, src, inset(random, src.shape, src.dtype)), src)


@pytest.mark.parametrize("target", TARGETS[::2])
def test_python_allocates_broadcasts_and_copes_with_overlap(target):
    mover = kernel(target, STREAMING * (target == "c"), op="copy", type="float")
    a = np.arange(24, dtype=np.float32).reshape(4, 6)
    assert mover(src=a[::2, ::-1].T).tolist() == a[::2, ::-1].T.tolist()
    assert mover(src=a[0], dst=np.empty((2, 6), np.float32)).tolist() == [a[0].tolist()] * 2
    assert mover(src=np.array(7, np.float32)) == 7
    assert mover(src=a[:0]).shape == (0, 6)
    flipped = a[::-1].copy()
    assert mover(src=a[::-1], dst=a).tolist() == flipped.tolist()


@pytest.mark.parametrize("target", TARGETS[::2])
@pytest.mark.parametrize(
    ("src", "shape", "strides", "cause"),
    [
        ((3, 4), (3, 4), (8, 4), "overlaps itself"),
        ((3, 4), (3, 4), (0, 4), "overlaps itself"),
        ((4, 3), (3, 4), (16, 4), "does not broadcast"),
        ((1,), (1,) * 7, (4,) * 7, "at most 6 dimensions"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(target, src, shape, strides, cause):
    mover, memory = kernel(target, STREAMING * (target == "c"), op="copy", type="float"), np.zeros(12, np.float32)
    with pytest.raises(ValueError, match=cause):
        mover(src=np.ones(src, np.float32), dst=np.ndarray(shape, np.float32, memory, 0, strides))
    assert not memory.any()
