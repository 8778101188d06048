"""The values of a quantised type are the integers that store them."""

import re

from workbench.extend import register_type


def _storage(text: str) -> str | None:
    storage = re.match(r"!quant\.uniform<([iu])(\d+)", text)
    return storage and f"{'ui' if storage[1] == 'u' else 'i'}{storage[2]}"


register_type("!quant.uniform", _storage)
