"""The functions of a module and their lines, read from its text, so that a text-only stage has them too."""

import re
from dataclasses import dataclass

_NAME = r'[\w$.-]+|"[^"\n]*"'
_OPENS = re.compile(
    rf"\s*(?:(?!\S*(?:call|launch))[\w.]+ (?:\w+ )*@(?P<custom>{_NAME})"
    rf"|\"[\w.]+\"\(\).*?sym_name = (?P<generic>{_NAME}))"
)
_BRACE_LINE = re.compile(r"^( *+)(?:\}.*|(?=.*(?:@|sym_name)).*\{)$", re.M)


@dataclass(frozen=True)
class Function:
    name: str
    #: The symbols around it, such as "gpu.module @kernels". Empty at the top.
    group: str
    first: int
    last: int


def functions(text: str) -> list[Function]:
    """Each symbol that has a body and holds no other such symbol, in order."""
    found: list[Function] = []
    around: list[tuple[str, str, str, int, int]] = []  # Indentation, op, name, line, len(found) at its start.
    line, position = 1, 0
    for match in _BRACE_LINE.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        if opens := _OPENS.match(match[0]):
            op = re.split(r'[\s"]+', match[0].strip(' "'), maxsplit=1)[0]
            name = "@" + (opens["custom"] or opens["generic"]).strip('"')
            around.append((match[1], op, name, line, len(found)))
        elif around and match[1] == around[-1][0] and match[0][len(match[1])] == "}":
            _, _, name, first, count = around.pop()
            if count == len(found):
                outer = (
                    f"{op} {name}"
                    for indent, op, name, _, _ in around
                    if indent or "." in op.removeprefix("builtin.")
                )
                found.append(Function(name, " / ".join(outer), first, line))
    return found
