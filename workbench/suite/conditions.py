"""lit's `REQUIRES:`, `UNSUPPORTED:` and `XFAIL:` lines."""

import platform
import re
import sys
from collections.abc import Collection

_LINE = re.compile(r"^[ \t]*//+[ \t]*(REQUIRES|UNSUPPORTED|XFAIL):(.*)", re.M)
_TOKEN = re.compile(r"&&|\|\||[!()]|(?:\{\{.*?\}\}|[^\s!()&|,])+")
_WORDS = {"&&": "and", "||": "or", "!": "not", "(": "(", ")": ")", "*": "True", "true": "True"}


def machine_features() -> set[str]:
    system = {"win32": "windows"}.get(sys.platform, sys.platform)
    return {f"system-{system}", "native", "shell", f"target={platform.machine()}-unknown-{system}-gnu"}


def why_not(text: str, features: Collection[str]) -> str | None:
    """Why lit would not expect this test to pass here, in a sentence."""
    for keyword, conditions in _LINE.findall(text):
        for condition in filter(None, map(str.strip, conditions.split(","))):
            if _holds(condition, features) is not (keyword != "REQUIRES"):
                continue
            if keyword == "REQUIRES":
                return f"It needs {condition}. If your build has that, say so with --feature."
            return f"It is marked {keyword}: {condition}."
    return None


def _holds(condition: str, features: Collection[str]) -> bool:
    def has(name: str) -> bool:
        parts = re.split(r"\{\{(.*?)\}\}", name)
        pattern = "".join(f"(?:{part})" if at % 2 else re.escape(part) for at, part in enumerate(parts))
        return any(re.fullmatch(pattern, feature) for feature in features)

    try:
        # Only True, False, brackets and the three operators get there.
        words = [_WORDS.get(token) or str(has(token)) for token in _TOKEN.findall(condition[:1000])]
        return eval(" ".join(words)) is True
    except (SyntaxError, TypeError, RecursionError, re.error):
        return False
