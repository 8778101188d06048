"""Large constants, stored once and named in the IR.

Stage text refers to all of them as `dense_resource<name>`. A real resource keeps its name. A large
inline `dense<"0x...">` gets a name made from its content, and turns back into `dense` in `restore`.
"""

import binascii
import hashlib
import mmap
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from workbench import scratch
from workbench.ir.bytecode import resources
from workbench.ir.scan import STRING, quote, unquote
from workbench.ir.wide_floats import exact_floats
from workbench.long_text import find

INLINE_PREFIX = "wb_dense_"
ELIDED = "__elided__"
#: An inline constant with more bytes than this is stored by reference.
INLINE_LIMIT = 256
_HEAVY_BYTES = 8 << 20
_MAPPED_BYTES = 4 << 20

_REFERENCE = re.compile(rf"dense_resource<({STRING}|[^<>\s]+)>")
_RESOURCE_KEY = re.compile(rf'\s*,?\s*({STRING}|[\w$.-]+)\s*:\s*"0x')
_BUILTIN_SECTION = re.compile(r"dialect_resources\s*:\s*\{.*?\bbuiltin\s*:\s*\{", re.S)
_BARE_KEY = re.compile(r"[A-Za-z_][\w$.]*", re.A)


@dataclass(frozen=True)
class Blob:
    """The raw bytes of one constant, as MLIR lays them out, in the file `path`."""

    path: Path
    digest: str
    size: int
    alignment: int = 1

    def read(self) -> bytes:
        return self.path.read_bytes()

    def view(self) -> bytes | mmap.mmap:
        """A large one is mapped, so that all runs of all stages share it. Each map holds a file descriptor."""
        if self.size < _MAPPED_BYTES:
            return self.read()
        with self.path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class Constants(Mapping[str, Blob]):
    """The constants of a trace, by name. Their files are removed when this object is."""

    def __init__(self) -> None:
        self._blobs: dict[str, Blob] = {}
        self._folder: Path | None = None
        self._input: tuple[str | bytes, str] | None = None
        #: What this is a copy of. The files last only as long as that does.
        self._lender: Constants | None = None

    def __getitem__(self, name: str) -> Blob:
        return self._blobs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._blobs)

    def __len__(self) -> int:
        return len(self._blobs)

    @property
    def heavy(self) -> bool:
        """Whether they are those of a real model, whose stages are slow to run."""
        return sum(blob.size for blob in self.values()) > _HEAVY_BYTES

    def add(self, data: bytes | memoryview, name: str | None = None, alignment: int = 1) -> str:
        """Store a resource, or an inline constant if it has no name. Gives the name."""
        digest = hashlib.sha256(data).hexdigest()[:32]
        try:
            if self._folder is None:
                self._folder = scratch.folder_of(self)
            path = self._folder / digest
            if not path.exists() or path.stat().st_size != len(data):
                path.write_bytes(data)
        except OSError as error:
            raise scratch.NoRoom(error.strerror) from None
        name = name or INLINE_PREFIX + digest[:16]
        self._blobs[name] = Blob(path, digest, len(data), alignment)
        return name

    def copy(self) -> "Constants":
        """It shares the files, and what is added to either stays out of the other."""
        other = Constants()
        other._blobs, other._input, other._lender = dict(self._blobs), self._input, self
        return other

    def extract_input(self, module: str | bytes) -> str:
        """As `extract`; bytecode gives no text. The first module is the user's, and is decoded only once."""
        if self._input and module is self._input[0]:
            return self._input[1]
        text = self.extract(module) if isinstance(module, str) else ""
        for name, alignment, data in resources(module) if isinstance(module, bytes) else ():
            self.add(data, name, alignment)
        self._input = self._input or (module, text)
        return text

    def extract(self, text: str) -> str:
        """Store the large constants of `text`, and give the text that refers to them.

        The `{-# ... #-}` section goes. All that stands before it keeps its line number.
        """
        section = _metadata_start(text)
        if section is not None:
            self._extract_resources(text, section)
            end = find(text, "#-}", section)
            text = text[:section].rstrip() + "\n" + (text[end + 3 :].lstrip() if end >= 0 else "")
        pieces, position = [], 0
        while (start := text.find('dense<"0x', position)) >= 0 and (end := text.find('">', start)) >= 0:
            digits = text[start + 9 : end]
            data = _unhex(digits) if len(digits) > 2 * INLINE_LIMIT else None
            pieces.append(text[position:start])
            pieces.append(f"dense_resource<{self.add(data)}>" if data else text[start : end + 2])
            position = end + 2
        return "".join(pieces) + text[position:]

    def _extract_resources(self, text: str, section: int) -> None:
        builtin = _BUILTIN_SECTION.search(text, section)
        position = builtin.end() if builtin else len(text)
        while (key := _RESOURCE_KEY.match(text, position)) and (end := text.find('"', key.end())) >= 0:
            data = _unhex(text[key.end() : end])
            if data and len(data) >= 4:
                self.add(memoryview(data)[4:], unquote(key[1]), int.from_bytes(data[:4], "little"))
            position = end + 1

    def missing(self, text: str) -> list[str]:
        """The constants that `text` names and whose data is unknown, such as elided ones."""
        return [name for name in references(text) if name not in self]

    def restore(self, text: str) -> str:
        """`text` with all known data back in it, as MLIR would print it."""

        def inline(name: str) -> str | None:
            is_inline = name.startswith(INLINE_PREFIX) and name in self
            return f'dense<"0x{self[name].read().hex().upper()}">' if is_inline else None

        entries = [
            f"      {name if _BARE_KEY.fullmatch(name) else quote(name)}: "
            f'"0x{(self[name].alignment.to_bytes(4, "little") + self[name].read()).hex().upper()}"'
            for name in references(text)
            if name in self and not name.startswith(INLINE_PREFIX)
        ]
        text = replace_references(exact_floats(text), inline)
        if not entries:
            return text
        body = ",\n".join(entries)
        return f"{text}\n{{-#\n  dialect_resources: {{\n    builtin: {{\n{body}\n    }}\n  }}\n#-}}\n"

    def by_content(self, text: str) -> str:
        """`text` with each known constant named by its digest, so that equal text means equal data."""
        return replace_references(text, lambda n: f"dense_resource<{self[n].digest}>" if n in self else None)


def references(text: str) -> list[str]:
    """The names of the constants that `text` refers to, once each."""
    return list(dict.fromkeys(map(unquote, _REFERENCE.findall(text))))


def replace_references(text: str, replacement: Callable[[str], str | None]) -> str:
    """Put `replacement(name)` in place of each `dense_resource<name>`. None leaves one as it is."""
    return _REFERENCE.sub(lambda match: replacement(unquote(match[1])) or match[0], text)


def _metadata_start(text: str) -> int | None:
    start = find(text, "{-#")
    while start >= 0 and text[text.rfind("\n", 0, start) + 1 : start].strip():
        start = text.find("{-#", start + 3)
    return start if start >= 0 else None


def _unhex(digits: str) -> bytes | None:
    try:
        return binascii.unhexlify(digits)
    except ValueError:
        return None
