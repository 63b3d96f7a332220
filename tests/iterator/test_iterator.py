"""The compiled iterator against walks built with plain ranges."""

import ctypes
import errno
import functools
import itertools
import struct
import subprocess
from pathlib import Path

import pytest

from toolchain import BUILDS, OUT, WARNINGS, follow, generate, require, run

INVALID = -errno.EINVAL
INT_MAX = 2**31 - 1
FIELDS = ["row", "col", "phyIterFlags", "isLogRowMaj", "vecLen", "line", "vec", "nrLines", "nrVecs"]


class Iterator(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int) for name in FIELDS)

    @property
    def position(self):
        return self.row, self.col, self.line, self.vec


class Served:
    """The iterator's functions, in a program of their own, which may be built for a sanitizer or another processor."""

    def __init__(self, process):
        self.process = process

    def _call(self, function, iterator, a=0, b=0, tile=None):
        numbers = function, iterator is not None, tile is not None, *(tile or (0, 0, 0)), a, b
        self.process.stdin.write(struct.pack("3i3I2i", *numbers) + bytes(iterator or Iterator()))
        self.process.stdin.flush()
        (result,) = struct.unpack("i", self.process.stdout.read(4))
        self.process.stdout.readinto(iterator or Iterator())
        return result

    def iterInit(self, iterator, tile, length, flags):
        return self._call(0, iterator, length, flags, tile)

    iterIterate = functools.partialmethod(_call, 1)
    iterIsEnd = functools.partialmethod(_call, 2)
    iterSeek = functools.partialmethod(_call, 3)
    iterSeekPhys = functools.partialmethod(_call, 4)


@pytest.fixture(scope="module", params=BUILDS)
def library(tmp_path_factory, request):
    (emulator, command), program = BUILDS[request.param], tmp_path_factory.mktemp("iterator") / "serve"
    sources = Path(__file__).with_name("serve.c"), OUT / "tile_iter/tile_iter.c"
    run(*command.split(), *WARNINGS, "-I", OUT, *sources, "-o", program)
    with subprocess.Popen([*map(require, emulator), program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Served(process)
    assert process.returncode == 0


def start(library, rows, cols, trans=False, length=1, flags=0, status=0):
    iterator = Iterator(*range(1, 10))
    assert library.iterInit(iterator, (rows, cols, trans), length, flags) == status
    return iterator


def walk(library, iterator):
    positions = []
    while not library.iterIsEnd(iterator):
        positions.append(iterator.position)
        assert library.iterIterate(iterator) == 0
        assert len(positions) < 1000
    return positions


def expected_walk(rows, cols, trans, length, flags):
    ys = range(0, rows, length if trans else 1)[:: -1 if flags & 1 else 1]
    xs = range(0, cols, 1 if trans else length)[:: -1 if flags & 2 else 1]
    if trans:
        return [(y, x, x, y // length) for x in xs for y in ys]
    return [(y, x, y, x // length) for y in ys for x in xs]


def shapes():
    for lines, vectors, length, trans, flags in itertools.product(
        (1, 2, 5), (1, 3), (1, 3, 16), (False, True), range(4)
    ):
        rows, cols = (vectors * length, lines) if trans else (lines, vectors * length)
        yield rows, cols, trans, length, flags


def test_walks_in_storage_order_and_stays_at_the_end(library):
    for shape in shapes():
        iterator, expected = start(library, *shape), expected_walk(*shape)
        assert walk(library, iterator) == expected
        line, vec = iterator.line, expected[0][3]
        assert line == (-1 if iterator.phyIterFlags & 1 else iterator.nrLines)
        logical = (vec * iterator.vecLen, line) if shape[2] else (line, vec * iterator.vecLen)
        assert (library.iterIterate(iterator), iterator.position) == (1, (*logical, line, vec))


@pytest.mark.parametrize(
    ("trans", "flags", "fields"),
    [
        (False, 0, [0, 0, 0, 1, 2, 0, 0, 4, 3]),
        (False, 1, [3, 0, 1, 1, 2, 3, 0, 4, 3]),
        (True, 1, [2, 0, 2, 0, 2, 0, 1, 6, 2]),
        (True, ~1, [0, 5, 1, 0, 2, 5, 0, 6, 2]),
    ],
)
def test_init_fills_every_field(library, trans, flags, fields):
    iterator = start(library, 4, 6, trans, 2, flags)
    assert [getattr(iterator, name) for name in FIELDS] == fields


def test_seeks_revive_the_walk_at_any_vector(library):
    for shape in shapes():
        _, _, trans, length, _ = shape
        iterator, expected = start(library, *shape), expected_walk(*shape)
        for index, (row, col, line, vec) in enumerate(expected):
            assert library.iterSeekPhys(iterator, line, vec) == 0
            assert iterator.position == (row, col, line, vec)
            last_element = (row + length - 1, col) if trans else (row, col + length - 1)
            assert library.iterSeek(iterator, *last_element) == 0
            assert walk(library, iterator) == [(*last_element, line, vec), *expected[index + 1 :]]


@pytest.mark.parametrize("trans", [False, True])
def test_a_seek_outside_the_tile_changes_nothing(library, trans):
    iterator = start(library, 4, 4, trans, 2)
    library.iterIterate(iterator)
    before = bytes(iterator)
    for bad in -1, 4, INT_MAX, -INT_MAX - 1:
        for seek, position in itertools.product((library.iterSeek, library.iterSeekPhys), ((bad, 0), (0, bad))):
            assert (seek(iterator, *position), bytes(iterator)) == (INVALID, before)
    assert library.iterSeekPhys(iterator, 0, 2) == INVALID


def assert_ended(library, iterator):
    before = bytes(iterator)
    assert library.iterIsEnd(iterator) == library.iterIterate(iterator) == 1
    assert library.iterSeek(iterator, 0, 0) == library.iterSeekPhys(iterator, 0, 0) == INVALID
    assert bytes(iterator) == before


@pytest.mark.parametrize(("rows", "cols", "length"), [(4, 4, 3), (4, 4, 0), (4, 4, -2), (2**31, 2, 1), (2, 2**31, 1)])
def test_a_failed_init_leaves_an_ended_iterator(library, rows, cols, length):
    for trans, flags in itertools.product((False, True), range(4)):
        iterator = start(library, rows, cols, trans, length, flags, INVALID)
        assert not any(bytes(iterator))
        assert_ended(library, iterator)


def test_an_empty_tile_ends_at_once(library):
    for size, trans, flags in itertools.product([(0, 0), (0, 4), (4, 0)], (False, True), range(4)):
        assert_ended(library, start(library, *size, trans, 2, flags))


def test_null_pointers(library):
    assert (
        library.iterInit(None, (2, 2, False), 1, 0) == library.iterIterate(None) == library.iterIsEnd(None) == INVALID
    )
    assert library.iterSeek(None, 0, 0) == library.iterSeekPhys(None, 0, 0) == INVALID
    iterator = start(library, 2, 2)
    assert library.iterInit(iterator, None, 1, 0) == INVALID
    assert_ended(library, iterator)


def test_the_largest_tile_does_not_overflow(library):
    iterator = start(library, INT_MAX, INT_MAX)
    assert library.iterSeek(iterator, INT_MAX - 1, INT_MAX - 1) == 0
    assert walk(library, iterator) == [(INT_MAX - 1,) * 4]
    assert iterator.position == (INT_MAX, 0, INT_MAX, 0)


@pytest.mark.parametrize("compiler", ["gcc -std=c99", "clang -std=c11", "g++ -xc++"])
def test_compiles_silently(compiler):
    run(*compiler.split(), *WARNINGS, "-pedantic", "-Wconversion", "-fsyntax-only", OUT / "tile_iter/tile_iter.c")


def test_takes_its_name_and_the_tile_from_the_spec(tmp_path):
    out = generate(tmp_path, "iterators: {walker: {tile_header: blas_kgen.h}}")
    (tmp_path / "blas_kgen.h").write_text("typedef struct Tile { char trans; unsigned nrCols, nrRows; } Tile;\n")
    (tmp_path / "main.c").write_text("""
        #include "walker/walker.h"
        #include <stdio.h>
        int main(void) {
            const Tile tile = {.nrRows = 2, .nrCols = 4};
            PhysTileIterator it;
            for (iterInit(&it, &tile, 2, TILE_ITER_BACKWARD_COLS); !iterIsEnd(&it); iterIterate(&it))
                printf("%d,%d ", it.row, it.col);
        }""")
    run("gcc", *WARNINGS, "-I.", f"-I{out}", "main.c", out / "walker/walker.c", "-o", "main", cwd=tmp_path)
    assert run(tmp_path / "main") == "0,2 0,0 1,2 1,0 "


def test_the_documented_example(tmp_path):
    follow("tile-iterator.md", tmp_path)
