"""Times including TTL.h, against the standard headers alone, and generating the whole library."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from tables import print_table
from ttlgen.measure import timing

SPEC = Path(__file__).resolve().parent.parent / "specs/ttl.yaml"
TTLGEN = Path(sys.executable).with_name("ttlgen")
STANDARD = "".join(f"#include <{name}.h>\n" for name in ["stdbool", "stddef", "stdint", "stdio", "string"])


def command(*arguments: object, text: str = "") -> timing.Timer:
    return timing.wall_timer(lambda: subprocess.run(list(map(str, arguments)), input=text, text=True, check=True))


def main(folder: Path) -> None:
    seconds = min(command(TTLGEN, "generate", SPEC, "-o", folder / "13")() for _ in range(3))
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
    print(f"Generating {SPEC.name}: {seconds:.2f} s, at most {megabytes:.0f} MB")

    (folder / "9.yaml").write_text("schemes: [double, simplex, duplex]")
    command(TTLGEN, "generate", folder / "9.yaml", "-o", folder / "9")()
    clang = ["clang", "-fsyntax-only", "-DTTL_TARGET=c", "-x", "c", "-"]
    timers = {"standard headers": command(*clang, text=STANDARD)}
    for types in ("9", "13"):
        timers[f"TTL.h, {types} types"] = command(*clang, "-I", folder / types, text='#include "TTL/TTL.h"')
    times = timing.best_times(timers, rounds=20)
    rows = ([name, f"{1e3 * time:.0f}", f"{time / times['standard headers']:.2f}"] for name, time in times.items())
    print_table(["Included", "ms", "Ratio"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
