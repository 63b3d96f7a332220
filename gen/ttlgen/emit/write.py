"""Compares rendered files with an output folder, then reports or applies the difference."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ttlgen.emit import manifest, ownership
from ttlgen.emit.files import check_is_ours, locked, remove_abandoned_drafts, replacing
from ttlgen.output import SUPPORT_FOLDER


def differing(folder: Path, texts: Mapping[str, str]) -> set[str]:
    return {path for path, text in texts.items() if _content(folder / path) != text.encode()}


def exclusively(folder: Path) -> contextlib.AbstractContextManager[None]:
    """For an `Update` that is applied. A parallel run must not remove the support headers that it has just found."""
    return locked(folder / manifest.FOLDER)


class Update:
    def __init__(self, folder: Path, texts: Mapping[str, str], arguments: list[Path], specs: list[Path]) -> None:
        self.folder, self.arguments = folder, arguments
        self.contents = {path: text.encode() for path, text in texts.items()}
        self.manifest = manifest.Manifest.of(folder, arguments, self.contents)
        recorded = manifest.read_all(folder)
        owners = ownership.Ownership(folder, recorded, [*arguments, *specs], self.manifest)
        claimed, self.doubtful = owners.claimed, owners.doubtful
        self.superseded = {path: recorded[path] for path in claimed}
        # Keep to the place of the last run, so that the names of committed manifests stay put.
        former = [path for path in claimed if recorded[path].specs == self.manifest.specs]
        free = (path for path in self.manifest.paths(folder) if path in claimed or path not in recorded)
        self.record = former[0] if former else next(free)
        self.recorded_files = {file for old in recorded.values() for file in old.files}

        self.stale = self._unwanted(self.superseded.values(), (recorded[path] for path in recorded.keys() - claimed))
        living = [recorded[path] for path in recorded.keys() - {*claimed, *owners.orphaned}]
        self.orphans = {path: self._unwanted([recorded[path]], living) for path in owners.orphaned}
        # Where letter case is ignored, removing the old spelling of a name removes the new one.
        removed = {path.lower() for path in self.stale}
        different = differing(folder, texts)
        self.changed = [path for path in texts if path in different or path.lower() in removed]

    def _unwanted(self, old: Iterable[manifest.Manifest], others: Iterable[manifest.Manifest]) -> list[str]:
        """The files of these manifests that neither we nor the others yield. One that was edited is the user's now."""
        entries = {entry for each in old for entry in each.files.items()}
        kept = {entry for each in others for entry in each.files.items()}
        wanted = {*self.contents, *(path for path, _ in kept if path.startswith(SUPPORT_FOLDER))}  # of any version
        return sorted(
            path
            for path, digest in entries - kept
            if path not in wanted and manifest.digest(_content(self.folder / path) or b"") == digest
        )

    def differences(self) -> Iterator[str]:
        for path in self.changed:
            file = self.folder / path
            if (old := _content(file)) is None:
                yield f"{file}: error: missing\n"
                continue
            yield f"{file}: error: out of date\n"
            before, after = (text.decode(errors="replace").splitlines(True) for text in (old, self.contents[path]))
            for line in difflib.unified_diff(before, after, str(file), f"{file} (generated)"):
                yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for path in self.stale:
            yield f"{self.folder / path}: error: left over; no spec asks for it\n"
        yield from self._orphan_reports("error")

    def _orphan_reports(self, severity: str) -> Iterator[str]:
        for record, paths in self.orphans.items():
            for path in paths:
                yield (
                    f"{self.folder / path}: {severity}: left over; the specs of {record} are gone, so delete both, "
                    "or generate from where those specs are now\n"
                )

    def warnings(self) -> Iterator[str]:
        yield from self._orphan_reports("warning")
        for path in self.doubtful:
            yield (
                f"{path}: warning: this may be the record of another spec of the same name, so its files were kept; "
                "if it is not, delete it and them\n"
            )

    def apply(self, extras: Mapping[Path, bytes]) -> None:
        """Bring the folder up to date, and write these further files with it."""
        for path in self.changed:
            if path not in self.recorded_files:
                check_is_ours(self.folder / path)
        files = {self.folder / path: self.contents[path] for path in self.changed}
        if _content(self.record) != self.manifest.encode():
            files[self.record] = self.manifest.encode()
        remove_abandoned_drafts(
            [self.record, *extras, *(self.folder / p for p in (*self.contents, *self.recorded_files))]
        )
        with replacing({**files, **extras}) as drafts:
            ownership.mark(drafts.get(self.record, self.record), self.arguments)  # the mark arrives with the text
            for path in self.stale:
                self._remove(path)
        for old_record in self.superseded.keys() - {self.record}:
            old_record.unlink(missing_ok=True)

    def _remove(self, path: str) -> None:
        (self.folder / path).unlink(missing_ok=True)
        for parent in Path(path).parents[:-1]:
            with contextlib.suppress(OSError):  # it holds other files
                (self.folder / parent).rmdir()


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None
