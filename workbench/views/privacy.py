"""Takes out of a text what should not travel with a public bug report."""

import re
from pathlib import Path
from typing import Any

_ANY_HOME = r"(?:/(?:usr/|var/)?home|/Users|\b[A-Za-z]:\\+Users)[/\\]+[^/\\\s\"':<>&]+"
# Diagnostics and crash logs print whole ops, with constants that stage text only names.
_CONSTANT = re.compile(r'(?<=dense<)(?:"0x[0-9A-Fa-f]{513,}"?|\[[^>"\n]{2048,})|"0x[0-9A-Fa-f]{513,}"?')


class Scrubber:
    def __init__(self, *, keep_constants: bool = False) -> None:
        home = str(Path.home())
        own = rf"{re.escape(home)}(?![\w-])|" if len(Path(home).parts) > 1 else ""
        self._home = re.compile(rf"(?:(?<![\w.~-])|(?<=-[IL]))(?:{own}{_ANY_HOME})")
        self._hints = ("home", "Users", home)
        self._keep_constants = keep_constants

    def text(self, text: str) -> str:
        if any(hint in text for hint in self._hints):
            text = self._home.sub("~", text)
        return text if self._keep_constants or len(text) < 512 else _CONSTANT.sub("__elided__", text)

    def all(self, value: Any) -> Any:
        """The same lists and dictionaries, with every text in them scrubbed."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {key: self.all(item) for key, item in value.items()}
        return [self.all(item) for item in value] if isinstance(value, list | tuple) else value
