"""The line that MLIR writes before each dump."""

import re
from dataclasses import dataclass

from workbench.ir.scan import unquote

_HEADER = re.compile(r"// (?:-----//|\*\*\*) IR Dump (Before|After) (.*?) ?(?://-----(?: //)?|\*\*\*)\s*$")
_SCOPE = re.compile(r" \('([^']+)' operation(?:: @(.*))?\)$")
_FAILED = re.compile(r" Failed(?=$|:| \()")
#: `CSEPass: cse{options}` from MLIR 24, `CSE (cse)` before, and `CSE` long ago.
_PASS = re.compile(
    r"(?P<title>.*?)(?:: (?P<new>[\w.$-]*|unknown<.*>)(?:\{(?P<options>.*)\})?| \((?P<old>[\w.$-]*)\))?"
)
#: More before a header is what a pass wrote without ending its line.
_LONGEST_PREFIX = 500


@dataclass(frozen=True)
class Header:
    after: bool
    name: str
    options: str = ""
    failed: bool = False
    #: With module scope, the dump is the whole module, and these tell the op that the pass ran on.
    op: str | None = None
    symbol: str | None = None


def read_header(line: str) -> tuple[str, Header] | None:
    """What stands before the header on its line, such as a timestamp, and the header."""
    found = _HEADER.search(line) if " IR Dump " in line else None
    # A comment that quotes a header, as a lit test's CHECK line does, is not one.
    if not found or line[: found.start()].lstrip().startswith("//"):
        return None
    scope = _SCOPE.search(found[2])
    text, failed = _FAILED.subn("", found[2][: scope.start()] if scope else found[2], count=1)
    parts = _PASS.fullmatch(text)
    assert parts
    argument = parts["new"] or parts["old"] or "unknown<"
    return line[: found.start()], Header(
        after=found[1] == "After",
        name=parts["title"] if argument.startswith("unknown<") else argument,
        options=" ".join((parts["options"] or "").split()),
        failed=bool(failed),
        op=scope[1] if scope else None,
        symbol=unquote(scope[2]) if scope and scope[2] else None,
    )


def prefix_pattern(prefix: str) -> re.Pattern[str] | None:
    """What a CI system puts before every line, going by what it put before a header."""
    if not 0 < len(prefix) <= _LONGEST_PREFIX:
        return None
    stamp = prefix.rstrip()
    pieces = re.split(r" *\d+", stamp)
    # A blank line may have lost the blank after its stamp.
    return re.compile(r" *\d+".join(map(re.escape, pieces)) + f"(?:{prefix[len(stamp) :]}|$)")
