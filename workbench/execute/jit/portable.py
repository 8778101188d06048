"""Rewrites the LLVM dialect of an older MLIR, so that the default toolchain reads it."""

import re

_REWRITES = (
    # Hints to the optimiser, whose syntax has changed. Code means the same without them.
    (re.compile(r"memory(?:_effects)? = #llvm\.memory_effects<[^>]*>(?:, )?"), ""),
    (re.compile(r", }(?= |$)", re.M), "}"),
    (re.compile(r"(?:!llvm\.)?\bvec<(\d+) x ptr(<\d+>)?>"), r"vector<\1x!llvm.ptr\2>"),
    # The attributes of the module describe the host, which the engine knows.
    (re.compile(r"\A(module(?: @\S+)?) attributes .*"), r"\1 {"),
)


def to_default_syntax(text: str) -> str:
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text
