"""The folder of built kernels, which several processes can share. Each has an entry, which is a folder too."""

import contextlib
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import platformdirs

from ttlgen.errors import Error

_CHECKSUMS = "SHA256SUMS"
_ENTRY = re.compile(r"\w+-[0-9a-f]{32}")  # nothing else in the folder is ours
_USUAL_MEGABYTES = 500
_DRAFT = "draft-"
_LOADING, _BUILDING = 5, 3600  # seconds for which an entry may be in use, once it was taken or got a draft


def folder() -> Path:
    return Path(os.environ.get("TTLGEN_CACHE_DIR") or platformdirs.user_cache_dir("ttlgen")).absolute()


def entry(name: str, inputs: object) -> Path:
    return folder() / f"{name}-{hashlib.sha256(repr((name, inputs)).encode()).hexdigest()[:32]}"


def take(entry: Path, library: str) -> bool:
    """Marks it as used, and says whether it is whole. A power cut can leave a library short, which kills its loader."""
    with contextlib.suppress(OSError):  # it may be missing, or read-only
        os.utime(entry)
    try:
        recorded = (entry / _CHECKSUMS).read_text(encoding="utf-8")
        names = recorded.split()[1::2]
        return names[-1:] == [library] and recorded == _checksums(entry, names)
    except (OSError, ValueError):
        return False


@contextlib.contextmanager
def filling(entry: Path, texts: Mapping[str, str], library: str) -> Iterator[Path]:
    """Gives a draft of the entry with these texts, in which to make the library.

    Then each file arrives whole, and the checksums last. Whoever else is filling the entry writes the same.
    """
    limit = _limit()
    entry.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=entry) as temporary:
        draft = Path(temporary)
        for name, text in texts.items():
            for parent in (draft / name).parent, (entry / name).parent:
                parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(text, encoding="utf-8")
        yield draft
        (draft / _CHECKSUMS).write_text(_checksums(draft, [*texts, library]), encoding="utf-8")
        for name in (*texts, library, _CHECKSUMS):
            (draft / name).replace(entry / name)
    _trim(entry.parent, limit)


def _checksums(folder: Path, names: Iterable[str]) -> str:
    return "".join(f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()}  {name}\n" for name in names)


def _limit() -> int:
    megabytes = os.environ.get("TTLGEN_CACHE_MB") or str(_USUAL_MEGABYTES)
    if not megabytes.isdecimal():
        raise Error("ttlgen", f"TTLGEN_CACHE_MB is {megabytes!r}; expected a whole number of megabytes")
    return int(megabytes) * 1_000_000


def _trim(cache: Path, room: int) -> None:
    """Drops the entries that were used longest ago. Others may be doing the same."""
    used = {path: _last_use(path) for path in cache.iterdir() if _ENTRY.fullmatch(path.name)}
    for path in sorted(used, key=used.__getitem__, reverse=True):
        with contextlib.suppress(OSError):
            room -= _bytes_in(str(path))
            if room < 0 and time.time() - _last_use(path) > (_BUILDING if any(path.glob(f"{_DRAFT}*")) else _LOADING):
                shutil.rmtree(path)


def _last_use(entry: Path) -> float:
    try:
        return entry.stat().st_mtime
    except FileNotFoundError:
        return 0


def _bytes_in(folder: str) -> int:
    with os.scandir(folder) as found:
        return sum(
            _bytes_in(each.path) if each.is_dir(follow_symlinks=False) else each.stat().st_size for each in found
        )
