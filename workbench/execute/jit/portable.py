"""Rewrites the LLVM dialect of an older MLIR, so that the default toolchain reads it."""

import re

#: Hints to the optimiser whose syntax has changed. Code means the same without them.
_HINTS = re.compile(r"memory(?:_effects)? = #llvm\.memory_effects<[^>]*>(?:, )?")
_REWRITES = (
    (_HINTS, ""),
    (re.compile(r", }"), "}"),
)


def to_default_syntax(text: str) -> str:
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text
