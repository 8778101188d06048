"""Takes the names of home and temporary folders out of a text that will travel."""

import re
import tempfile
from pathlib import Path
from typing import Any

_NAME = r"[^/\\\s\"':<>&]+"
_ANY_HOME = rf"(?:/(?:usr/|var/)?home|/Users|\b[A-Za-z]:\\+Users)[/\\]+{_NAME}"


class Scrubber:
    def __init__(self) -> None:
        home, temporary = str(Path.home()), tempfile.gettempdir()
        own = rf"{re.escape(home)}(?![\w-])|" if len(Path(home).parts) > 1 else ""
        self._folder = re.compile(
            rf"(?:(?<![\w.~-])|(?<=-[IL]))"
            rf"(?:(?P<home>{own}{_ANY_HOME})|(?:{re.escape(temporary)}|/tmp)(?:/{_NAME})*(?=/))"
        )
        self._hints = ("home", "Users", "/tmp/", home, temporary)

    def text(self, text: str) -> str:
        """Of a temporary file, only its own name stays."""
        if not any(hint in text for hint in self._hints):
            return text
        return self._folder.sub(lambda found: "~" if found["home"] else "$TMPDIR", text)

    def all(self, value: Any) -> Any:
        """The same lists and dictionaries, with every text in them scrubbed."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {key: self.all(item) for key, item in value.items()}
        return [self.all(item) for item in value] if isinstance(value, list | tuple) else value
