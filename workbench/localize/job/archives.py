"""A zip file, as CI systems hand out logs and as issues take attachments."""

import os
import weakref
import zipfile
from dataclasses import replace
from pathlib import Path

from workbench import files, scratch
from workbench.errors import WorkbenchError
from workbench.localize.job.readers import Request, read_request
from workbench.localize.model import Job
from workbench.trace.log import is_log

MAX_BYTES, MAX_MEMBERS = 16 << 30, 100_000


def read_archive(request: Request) -> Job | None:
    if not isinstance(request.subject, str | os.PathLike) or not os.path.isfile(request.subject):
        return None
    path = Path(request.subject)
    files.refuse_bundle(path)
    if not os.access(path, os.R_OK) or not zipfile.is_zipfile(path):
        return None
    job = read_request(replace(request, subject=_subject(path, request)))
    weakref.finalize(job.input, id, request)  # The files last as long as the request, and that as the input.
    return job


def _unpack(path: Path, folder: Path) -> list[Path]:
    try:
        with zipfile.ZipFile(path) as archive:
            # Macs add a hidden twin of each file.
            members = [m for m in archive.infolist() if not m.is_dir() and Path(m.filename).name[:1] != "."]
            if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_BYTES:
                raise WorkbenchError(
                    f"{path} is over the limit of {MAX_BYTES >> 30} GiB in {MAX_MEMBERS} files. "
                    "Unpack it, and pass the file that you mean."
                )
            return [Path(archive.extract(member, folder)) for member in members]
    except files.UNREADABLE_ZIP as error:
        scratch.check_room(str(error))
        raise WorkbenchError(
            f"Cannot unpack {path}: {error}. Fetch it again, or unpack it yourself."
        ) from None


def _subject(path: Path, owner: object) -> Path:
    """Its folder of dumps; or its logs, one after the other; or its one module."""
    root = scratch.folder_of(owner) / path.name
    members = _unpack(path, root)
    modules = [each for each in members if {".mlir", ".mlirbc"} & set(each.suffixes)]
    if len(modules) > 1 and (dumps := next(filter(is_log, (root, Path(os.path.commonpath(modules)))), None)):
        return dumps
    if logs := [each for each in members if is_log(each)]:
        # GitHub has the log of each job at the top, and again in a folder, step by step.
        top, joined = min(len(each.parts) for each in logs), scratch.folder_of(owner) / path.name
        try:
            with joined.open("w", encoding="utf-8") as file:
                for log in (each for each in logs if len(each.parts) == top):
                    file.writelines(files.text_pieces(log))
                    file.write("\n")
        except OSError as error:
            raise scratch.NoRoom(error.strerror) from None
        return joined
    candidates = modules or members
    if len(candidates) == 1 and not zipfile.is_zipfile(candidates[0]):
        return candidates[0].rename(scratch.folder_of(owner) / candidates[0].name)
    listed = ", ".join(each.name for each in candidates[:8]) or "no file"
    raise WorkbenchError(
        f"{path} holds neither a log of dumps nor a single module, but {listed}. Unpack it, and pass one file."
    )
