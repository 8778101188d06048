"""The zip file of a bundle: its members, their checksums, and the limits on what is unpacked."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workbench import files, outputs
from workbench.errors import WorkbenchError

FORMAT, VERSION = "mlir-workbench-bundle", 1
MANIFEST, MANIFEST_SUM = "manifest.json", "manifest.sha256"

_ABOUT = (
    b"A saved triage of an MLIR pass pipeline. `workbench report` shows it, `workbench replay` runs it.\n"
)

MAX_BYTES = 8 << 30
MAX_MANIFEST_BYTES = 128 << 20
MAX_MEMBERS = 100_000
#: A bundle may unpack to so many bytes, and so many more for each byte of the file.
_FREE_BYTES, _MAX_RATIO = 256 << 20, 200

_SAMPLE = 1 << 16


class Damaged(Exception):
    """What is wrong with a bundle, as a clause."""


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class ArchiveWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._zip = archive
        self._sums: dict[str, str] = {}
        self._packed = self.unpacked = 0
        self.add(files.BUNDLE_MARK, _ABOUT)

    def add(self, name: str, data: bytes) -> str:
        self._sums[name] = checksum(data)
        self._write(name, data)
        return name

    def add_data(self, data: bytes) -> str:
        """Store bytes under a name made from them, so that equal ones are stored once."""
        digest = checksum(data)
        name = f"data/{digest[:32]}"
        if name not in self._sums:
            self._sums[name] = digest
            self._write(name, data)
        return name

    def finish(self, content: dict[str, Any]) -> None:
        manifest = {"format": FORMAT, "version": VERSION, **content, "files": self._sums}
        data = json.dumps(manifest, indent=1, allow_nan=False).encode()
        if len(data) > MAX_MANIFEST_BYTES or len(self._sums) + 2 > MAX_MEMBERS:
            raise WorkbenchError(
                "This triage has more stages or messages than a bundle holds. Save fewer passes."
            )
        self._write(MANIFEST, data)
        self._write(MANIFEST_SUM, f"{checksum(data)}  {MANIFEST}\n".encode())

    def _write(self, name: str, data: bytes) -> None:
        self.unpacked += len(data)
        if self.unpacked > MAX_BYTES:
            raise WorkbenchError(
                f"The bundle would be over the limit of {MAX_BYTES >> 30} GiB. Save a smaller case."
            )
        # Weights hardly shrink, and deflating them takes seconds.
        shrinks = len(data) < _SAMPLE or len(zlib.compress(data[:_SAMPLE], 1)) < 0.8 * _SAMPLE
        within_ratio = self.unpacked <= _FREE_BYTES + _MAX_RATIO * self._packed
        member = zipfile.ZipInfo(name)
        member.external_attr = 0o644 << 16
        self._zip.writestr(
            member, data, zipfile.ZIP_DEFLATED if shrinks and within_ratio else zipfile.ZIP_STORED
        )
        self._packed += member.compress_size


@contextmanager
def writing(path: Path) -> Iterator[ArchiveWriter]:
    """`path` changes only if the block completes."""
    outputs.check_outputs({"bundle": path})
    with outputs.replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        yield ArchiveWriter(archive)


class ArchiveReader:
    """Nothing is ever extracted under a name that the archive chose."""

    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self._zip, self._path = archive, path
        #: The most bytes that it may unpack to.
        self.limit = min(_FREE_BYTES + _MAX_RATIO * path.stat().st_size, MAX_BYTES)
        self._check_members()
        self.manifest = self._read_manifest()
        self._sums = self.manifest.get("files")
        if not isinstance(self._sums, dict):
            raise Damaged("its manifest lists no files")
        present = set(archive.namelist()) - {MANIFEST, MANIFEST_SUM}
        if odd := sorted(present ^ self._sums.keys()):
            raise Damaged(f"{odd[0][:80]!r} is {'not in its manifest' if odd[0] in present else 'missing'}")
        self._unread = present

    def read(self, name: str) -> bytes:
        assert isinstance(self._sums, dict)
        if name not in self._sums:
            raise Damaged(f"its manifest names {name[:80]!r}, which is not in it")
        data = self._unpack(name)
        if checksum(data) != self._sums[name]:
            raise Damaged(f"{name} does not match its checksum")
        self._unread.discard(name)
        return data

    def check_rest(self) -> None:
        """Check the members that nobody asked for, such as those of a later release."""
        for name in sorted(self._unread):
            self.read(name)

    def _check_members(self) -> None:
        members, path = self._zip.infolist(), self._path
        if odd := next((m.filename for m in members if _escapes(m.filename)), None):
            raise WorkbenchError(
                f"{path} is refused: its member {odd[:80]!r} has a path that leads out of the archive. "
                "Do not unpack it; ask for the bundle again."
            )
        size, limit = sum(member.file_size for member in members), self.limit
        if size > limit or len(members) > MAX_MEMBERS:
            raise WorkbenchError(
                f"{path} is refused: it unpacks to {size >> 20} MiB in {len(members)} files, and the limit for "
                f"it is {limit >> 20} MiB in {MAX_MEMBERS} files. Ask for a reduced case."
            )
        names = self._zip.namelist()
        if MANIFEST not in names:
            raise self._foreign(f"it has no {MANIFEST}")
        if len(set(names)) < len(names):
            raise Damaged("two of its members have one name")

    def _read_manifest(self) -> dict[str, Any]:
        if self._zip.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES:
            raise Damaged(f"its manifest is over the limit of {MAX_MANIFEST_BYTES >> 20} MiB")
        data = self._unpack(MANIFEST)
        try:
            manifest = json.loads(data)
        except (ValueError, RecursionError):
            raise Damaged("its manifest is not JSON") from None
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise self._foreign(f"its {MANIFEST} is of another kind")
        version = manifest.get("version")
        if type(version) is not int or version < 1:
            raise Damaged("its manifest has no version")
        if version > VERSION:
            raise WorkbenchError(
                f"{self._path} is in version {version} of the bundle format, and this workbench reads up to "
                f"version {VERSION}. Upgrade it: pip install -U mlir-workbench"
            )
        if (
            MANIFEST_SUM not in self._zip.namelist()
            or self._unpack(MANIFEST_SUM)[:64] != checksum(data).encode()
        ):
            raise Damaged(f"{MANIFEST} does not match its checksum")
        return manifest

    def _unpack(self, name: str) -> bytes:
        member = self._zip.getinfo(name)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Damaged(f"{name[:80]!r} is packed with another method than deflate")
        try:
            with self._zip.open(member) as file:
                # With a size, inflating stops there, whatever the stream holds.
                return file.read(member.file_size + 1)
        except files.UNREADABLE_ZIP:
            raise Damaged(f"{name[:80]!r} cannot be unpacked") from None

    def _foreign(self, cause: str) -> WorkbenchError:
        return WorkbenchError(f"{self._path} is not a bundle: {cause}. `workbench triage --save` writes one.")


def _escapes(name: str) -> bool:
    return name.startswith("/") or "\\" in name or ":" in name or ".." in name.split("/")


@contextmanager
def reading(path: Path) -> Iterator[ArchiveReader]:
    """Turns Damaged, also that of the block, into an error for users."""
    path = outputs.expanded(path)
    try:
        with _open(path) as archive:
            yield ArchiveReader(archive, path)
    except Damaged as damage:
        raise WorkbenchError(
            f"{path} is damaged or was altered: {damage}. Fetch it again, or save it anew."
        ) from None


def _open(path: Path) -> zipfile.ZipFile:
    try:
        with path.open("rb") as file:
            start = file.read(2)
    except OSError as error:
        raise WorkbenchError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    try:
        return zipfile.ZipFile(path)
    except files.UNREADABLE_ZIP:
        if start in (b"PK", b"P", b""):
            raise Damaged("it is cut off, or its table of contents is broken") from None
    raise WorkbenchError(f"{path} is not a bundle: it is no zip file. `workbench triage --save` writes one.")
