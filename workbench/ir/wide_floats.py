"""Keeps f80 and f128 constants exact in printed IR. MLIR prints all their digits, but reads them as doubles."""

import re
from fractions import Fraction
from functools import partial

#: The bits of the significand, and how many of them are stored. Both have an exponent of 15 bits.
_FORMATS = {"f80": (64, 64), "f128": (113, 112)}
_BIAS = 16383
_DECIMAL = re.compile(r"(?<![\w.])-?\d+\.\d*(?:[eE][+-]?\d{1,4})?")
_CONSTANT = re.compile(
    rf'(?:{_DECIMAL.pattern} : |dense<[^<>"]+> : \w+<(?:\[?\d+\]?x)*(?:complex<)?)(f80|f128)\b'
    r'|(f80|f128)>?(?:, [^<>\n]+)?> = dense<[^<>"]+>'  # memref.global has its type first.
)


def exact_floats(printed: str) -> str:
    """With the bits, in hex, of each such number that is not a double."""
    if not any(name in printed for name in _FORMATS):
        return printed
    return _CONSTANT.sub(lambda each: _DECIMAL.sub(partial(_exact, each[1] or each[2]), each[0]), printed)


def _exact(type_: str, literal: re.Match[str]) -> str:
    precision, stored = _FORMATS[type_]
    size, nearest = abs(Fraction(literal[0])), abs(float(literal[0]))
    if not size:
        return literal[0]
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent = max(exponent - (size < Fraction(2) ** exponent), 1 - _BIAS)
    step = Fraction(2) ** (exponent - precision + 1)
    significand = round(size / step)
    if significand * step == nearest or exponent > _BIAS:
        return literal[0]
    if significand >> precision:
        significand, exponent = significand >> 1, exponent + 1
    field = exponent + _BIAS if significand >> (precision - 1) else 0
    return f"0x{(literal[0].startswith('-') << 15 | field) << stored | significand % (1 << stored):X}"
