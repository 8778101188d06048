"""Where an op stands in the program that its module was exported from, as its location tells."""

import linecache
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from workbench.ir.locations import LABEL_PREFIX, file_positions
from workbench.ir.scan import STRING, unquote

#: A string, and what follows it: a line makes it a file, and a bracket the name of a location.
_STRING = re.compile(rf"({STRING})(:\d|\(|>)?")
#: MLIR's parser gives an op without a location its place in the IR.
_IR_FILE = re.compile(rf"-|<.*>|{LABEL_PREFIX}\d+|.*\.(?:mlir|mlirbc|log|txt)\b[^/\\]*|.*<.*\d>")
_FRAMEWORK_FILE = re.compile(r"-packages[/\\](?:torch|jax|flax|equinox|haiku)[/\\]")
#: The parts of a name of JAX that are no scope of the user's.
_JAX_OWN = re.compile(r"p?jit\(.*\)|while|body|cond|closed_call|branch_\d+_fun|checkpoint|\w+\(\)|.*->.*")
_CELL = re.compile(r"ipykernel_\d+[/\\]\d+\.py$|^<ipython-input-")
_MAX_LINE = 200


@dataclass(frozen=True)
class Origin:
    file: str | None = None
    line: int | None = None
    #: The path of a PyTorch module, or the named scopes of JAX.
    layer: str | None = None

    def __str__(self) -> str:
        file = self.file and ("<cell>" if _CELL.search(self.file) else re.split(r"[/\\]", self.file)[-1])
        place = f"{file}:{self.line}" if file else ""
        return f"{self.layer} ({place})" if self.layer and place else self.layer or place

    def code(self) -> str:
        """Its line, if it is at hand. Only Python is read: a module could name any file, and reports travel."""
        file = self.file or ""
        if not _CELL.search(file) and not (file.endswith(".py") and os.path.isfile(file)):
            return ""
        linecache.checkcache(file)
        return linecache.getline(file, self.line or 0).strip()[:_MAX_LINE]


def origin_in(location: str, input_name: str = "") -> Origin | None:
    """The innermost line that is not the framework's own, and the layer."""
    positions = [
        position
        for position in file_positions(location)
        if position.line
        and position.file != input_name
        and (_CELL.search(position.file) or not _IR_FILE.fullmatch(position.file))
    ]
    position = min(positions, key=lambda each: bool(_FRAMEWORK_FILE.search(each.file)), default=None)
    layer = _layer(location)
    if position:
        return Origin(position.file, position.line, layer)
    return Origin(layer=layer) if layer else None


def inlined(origins: Sequence[Origin]) -> Origin | None:
    """That of an op which was inlined: its own, and then those of the calls."""
    if not origins:
        return None
    layers = dict.fromkeys(origin.layer for origin in reversed(origins) if origin.layer)
    place = min(origins, key=lambda each: (not each.file, bool(_FRAMEWORK_FILE.search(each.file or ""))))
    return Origin(place.file, place.line, "/".join(layers) or None)


def _layer(location: str) -> str | None:
    strings = _STRING.findall(location)
    names = [(unquote(text), after) for text, after in strings if after in ("", "(")]
    # JAX names an op by its scopes and its primitive, and each frame under it by its function.
    nested = any(outer == "(" and inner in ("", "(") for (_, outer), (_, inner) in pairwise(strings))
    if nested or any(name.startswith(("jit(", "pjit(")) for name, _ in names):
        scopes = (scope for name, _ in reversed(names) for scope in name.split("/")[:-1])
        return "/".join(scope for scope in scopes if not _JAX_OWN.fullmatch(scope)) or None
    # A bare word is the name of an argument or of a primitive.
    return next((name for name, after in names if after or "/" in name or "." in name), None)
