"""Writing the user's files so that nothing is lost."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Literal

from workbench import files, scratch
from workbench.errors import WorkbenchError

Kind = Literal["bundle", "report", "JUnit report", "list of known findings"]
PathLike = str | os.PathLike[str]

#: A file of text is of a kind if it has one of these suffixes, or begins as ours do.
_SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "bundle": (".zip",),
    "report": (".html", ".htm", ".md"),
    "JUnit report": (".xml",),
    "list of known findings": (".txt",),
}
_STARTS: dict[Kind, bytes] = {"report": b"<!doctype html>", "JUnit report": b"<?xml"}


def expanded(path: PathLike) -> Path:
    return Path(os.path.expanduser(path))


def check_outputs(outputs: Mapping[Kind, PathLike | None], inputs: Iterable[object] = ()) -> None:
    """Refuse a path that cannot be written, or whose file must stay. What is no path among `inputs` is ignored."""
    taken = [(expanded(each), "an input") for each in inputs if isinstance(each, str | os.PathLike)]
    for kind, given in outputs.items():
        if given is None:
            continue
        path = expanded(given)
        if problem := _problem(path, kind, taken):
            raise WorkbenchError(f"Cannot write {path}: {problem}. Choose another place.")
        taken.append((path, f"where the {kind} goes"))


def _problem(path: Path, kind: Kind, taken: list[tuple[Path, str]]) -> str | None:
    if "\0" in str(path):
        return "that is not a path"
    target = Path(os.path.realpath(path))
    if os.path.isdir(target):
        return "it is a folder"
    if os.path.exists(path) and not os.path.isfile(path):
        return None
    if not os.path.isdir(target.parent):
        return f"there is no folder {target.parent if path.is_symlink() else path.parent}"
    if role := next((role for other, role in taken if _is_same(other, target)), None):
        return f"it is {role}"
    if not os.access(target.parent, os.W_OK) or (os.path.exists(target) and not os.access(target, os.W_OK)):
        return "permission is denied"
    if os.path.exists(target) and not _is_our_stream(path) and not _is_of_kind(target, kind):
        return f"that would replace a file which is no {kind}"
    return None


def _is_same(path: Path, target: Path) -> bool:
    try:
        return path.samefile(target)
    except OSError:
        return Path(os.path.realpath(path)) == target
    except ValueError:
        return False


def _is_of_kind(path: Path, kind: Kind) -> bool:
    if files.is_bundle(path):
        return kind == "bundle"
    try:
        with path.open("rb") as file:
            start = file.read(4096)
    except OSError:
        return False
    is_named_so = path.suffix.lower() in _SUFFIXES[kind] and b"\0" not in start
    return not start or is_named_so or (kind in _STARTS and start.startswith(_STARTS[kind]))


def _is_our_stream(path: Path) -> bool:
    """As /dev/stdout is, even where the shell has sent that to a file."""
    with suppress(OSError):
        return any(os.path.samestat(path.stat(), os.fstat(number)) for number in (1, 2))
    return False


def unused_stem(folder: Path, stem: str, *endings: str) -> str:
    """For a name of our own choosing: `stem`, or else `stem-2` and so on, of which no file has any of the endings."""
    stems = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(each for each in stems if not any(os.path.lexists(folder / (each + end)) for end in endings))


def unused(folder: Path, stem: str, ending: str) -> Path:
    return folder / (unused_stem(folder, stem, ending) + ending)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as part:
        part.write_text(text, encoding="utf-8", errors="replace")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, whose content goes to `path` only if the block completes."""
    is_stream = (os.path.exists(path) and not os.path.isfile(path)) or _is_our_stream(path)
    try:
        with _copied_to(path) if is_stream else _renamed_to(Path(os.path.realpath(path))) as part:
            yield part
    except OSError as error:
        raise WorkbenchError(
            f"Cannot write {path}: {error.strerror}. Choose another place; nothing there was changed."
        ) from None


@contextmanager
def _copied_to(stream: Path) -> Iterator[Path]:
    with stream.open("ab") as target, scratch.folder() as folder:
        yield folder / "part"
        with (folder / "part").open("rb") as part:
            shutil.copyfileobj(part, target)


@contextmanager
def _renamed_to(target: Path) -> Iterator[Path]:
    part = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.part")
    with _finally(lambda: part.unlink(missing_ok=True)):
        part.touch(exist_ok=False)
        if target.exists():  # Before the content, which may be private.
            shutil.copymode(target, part)
        yield part
        with part.open("rb+") as file:
            os.fsync(file.fileno())
        part.replace(target)


@contextmanager
def _finally(tidy: Callable[[], None]) -> Iterator[None]:
    """Calls `tidy` after the block, and also when SIGTERM ends the process, which skips `finally`."""

    def terminate(number: int, _: object) -> None:
        tidy()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    handles = is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if handles:
        signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        tidy()
        if handles:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
