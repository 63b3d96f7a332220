"""Shows on a terminal how long work is getting on."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any, TextIO

_DELAY, _TICK = 2, 0.25  # seconds
in_use = threading.Lock()  # work within other work has no bar of its own


class Bar:
    def __init__(self, shown: Any = None) -> None:
        self._shown = shown

    def advance(self) -> None:
        if self._shown is not None:
            self._shown.update()

    def print(self, line: str, file: TextIO | None = None) -> None:
        """Above the bar."""
        with contextlib.nullcontext() if self._shown is None else self._shown.get_lock():
            if self._shown is not None and self._shown.format_dict["elapsed"] > _DELAY:
                self._shown.clear()
            print(line, file=file, flush=True)


@contextlib.contextmanager
def progress(what: str, total: int | None = None) -> Iterator[Bar]:
    """For work of `total` parts. Without that, it shows only the time."""
    if not (sys.stderr and sys.stderr.isatty() and in_use.acquire(blocking=False)):
        yield Bar()
        return
    from tqdm import tqdm  # which is slow to import

    form = "{desc}: {n}/{total} |{bar}| {elapsed}" if total else "{desc}: {elapsed}"
    shown = tqdm(desc=what, total=total, leave=False, bar_format=form, delay=_DELAY, miniters=0)
    has_ended = threading.Event()

    def tick() -> None:
        while not has_ended.wait(_TICK):
            shown.update(0)

    (ticker := threading.Thread(target=tick, daemon=True)).start()
    try:
        yield Bar(shown)
    finally:
        has_ended.set()
        ticker.join()
        shown.close()
        in_use.release()
