"""Searches text that is mostly hex digits, as a model with its weights is."""

_WINDOW = 4096


def find(text: str, word: str, start: int = 0) -> int:
    """As `str.find`. One character is found faster than a word, so it leaps to the word's first."""
    while (start := text.find(word[0], start)) >= 0:
        if (found := text.find(word, start, start + _WINDOW + len(word))) >= 0:
            return found
        start += _WINDOW
    return -1


def has(text: str, word: str) -> bool:
    return find(text, word) >= 0
