"""Questions about the registered passes."""

from __future__ import annotations

import mmap
import os
import re

from . import mlir_api, wheel

_UNKNOWN = "does not refer to a registered"
_NAME = re.compile(rb"-[a-z0-9-]{2,70}\0")
_WORD_BEFORE = re.compile(rb"[a-z][a-z0-9]*$")
# A name without a dash looks like any other word in a library.
_ONE_WORD_PASSES = (
    "canonicalize",
    "cse",
    "inline",
    "mem2reg",
    "sccp",
    "sparsification",
    "sparsifier",
    "sroa",
)


def spell_out(pipeline: str) -> tuple[bool, str]:
    """Whether MLIR takes the pipeline, and its print of it or its complaint."""
    try:
        return True, str(mlir_api.PassManager.parse(pipeline))
    except ValueError as error:
        return False, str(error)


def spell_out_each(pipelines: list[str]) -> list[tuple[bool, str]]:
    """As `spell_out`, for single passes. The wheel's binary answers for one that only it has."""
    return [wheel.spell_out(each) if binary_for(each) else spell_out(each) for each in pipelines]


def binary_for(pipeline: str) -> str | None:
    """The wheel's binary, if it has a pass that the bindings lack."""
    lent = not has_all(pipeline) and wheel.binary() and _UNKNOWN not in wheel.spell_out(pipeline)[1]
    return wheel.binary() if lent else None


def has_all(pipeline: str) -> bool:
    return _UNKNOWN not in spell_out(pipeline)[1]


def pass_names() -> list[str]:
    """The bindings cannot list their passes, so try each string in their libraries that could name one."""
    candidates = set(_ONE_WORD_PASSES)
    for path in mlir_api.libraries():
        if os.path.basename(path).startswith("libLLVM") or not os.path.getsize(path):
            continue
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            for rest in _NAME.finditer(data):
                first = _WORD_BEFORE.search(data[max(0, rest.start() - 30) : rest.start()])
                words = ((first[0] if first else b"") + rest[0][:-1]).decode().split("-")
                # A linker stores a string that ends another one only once.
                candidates.update("-".join(words[start:]) for start in range(len(words)))
    return sorted(name for name in candidates if name[:1].isalpha() and has_all(f"any({name})"))
