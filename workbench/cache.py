"""Results on disk, by the hash of all that they depend on. Several processes may share the folder.

The cache only ever saves time: whatever goes wrong with it counts as a miss.
"""

import contextlib
import hashlib
import os
import secrets
from collections import Counter
from functools import cache
from pathlib import Path

import platformdirs

DEFAULT_MEGABYTES = 1024
_DIGEST_BYTES = 32
#: By folder: what this process has put there since it last made room, which takes a look at every entry.
_written: Counter[Path] = Counter()


@cache
def _own_code() -> str:
    """Changes with the workbench itself, in a checkout too."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return repr([(path.name, (stat := path.stat()).st_size, stat.st_mtime_ns) for path in files])


def key_of(*parts: str | bytes) -> str:
    digest = hashlib.sha256()
    for part in (_own_code(), *parts):
        data = part.encode(errors="replace") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()


class Cache:
    """WORKBENCH_CACHE names the folder, and WORKBENCH_CACHE_MB its size. 0 turns it off."""

    def __init__(self) -> None:
        self.folder = Path(os.environ.get("WORKBENCH_CACHE") or platformdirs.user_cache_dir("mlir-workbench"))
        megabytes = os.environ.get("WORKBENCH_CACHE_MB", "")
        self.capacity = (int(megabytes) if megabytes.isdecimal() else DEFAULT_MEGABYTES) << 20

    def get(self, key: str) -> bytes | None:
        path = self.folder / f"{key}.entry"
        if not self.capacity:
            return None
        try:
            data = path.read_bytes()
            os.utime(path)
        except OSError:
            return None
        digest, content = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
        return content if hashlib.sha256(content).digest() == digest else None

    def put(self, key: str, content: bytes) -> None:
        if len(content) >= self.capacity // 4:
            return
        scratch = self.folder / f"{secrets.token_hex(8)}.entry"
        with contextlib.suppress(OSError):
            try:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                scratch.write_bytes(hashlib.sha256(content).digest() + content)
                scratch.replace(self.folder / f"{key}.entry")
            finally:
                scratch.unlink(missing_ok=True)
        if not _written[self.folder] or _written[self.folder] > self.capacity // 16:
            _written[self.folder] = 0
            self._evict()
        _written[self.folder] += len(content) + _DIGEST_BYTES

    def _evict(self) -> None:
        """Remove the entries that were used longest ago, and leave room for what comes until the next time."""
        entries = []
        for path in self.folder.glob("*.entry"):
            with contextlib.suppress(OSError):
                stat = path.stat()
                entries.append((stat.st_mtime_ns, max(stat.st_size, 4096), path))
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > self.capacity * 2 // 3:
                with contextlib.suppress(OSError):
                    path.unlink()
