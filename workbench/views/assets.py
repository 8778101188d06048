"""The viewer's script and style, each as one text. A widget and a report can both load only one file."""

import re
from functools import cache
from pathlib import Path

_STATIC = Path(__file__).parent / "static"
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./(\w+)\.js";$', re.M)
_EXPORT = re.compile(r"^export (?=(?:async )?(?:function|class|const) (\w+))", re.M)
_COMMENT_OR_INDENT = re.compile(r"^\s*(?://.*|/\*\*(?:(?!\*/)[\s\S])*\*/)\n|^\s+", re.M)


@cache
def script(entry: str) -> str:
    """The module `entry`, after the modules that it imports, each in a scope of its own."""
    linked: dict[str, str] = {}

    def link(name: str) -> str:
        text = _COMMENT_OR_INDENT.sub("", (_STATIC / f"{name}.js").read_text(encoding="utf-8"))
        for _, needed in _IMPORT.findall(text):
            if needed not in linked:
                body = link(needed)
                exported = ", ".join(_EXPORT.findall(body))
                linked[needed] = (
                    f"const ${needed} = (() => {{\n{_EXPORT.sub('', body)}return {{{exported}}};\n}})();\n"
                )
        return _IMPORT.sub(r"const \1 = $\2;", text)

    main = link(entry)
    return "".join(linked.values()) + main


@cache
def style() -> str:
    return (_STATIC / "viewer.css").read_text(encoding="utf-8")
