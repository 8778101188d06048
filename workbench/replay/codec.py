"""The building blocks of the manifest: each writes one kind of value as JSON, and reads it back strictly."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from workbench.replay.archive import Damaged
from workbench.replay.store import StoreReader, StoreWriter

T = TypeVar("T")


class Codec(NamedTuple):
    write: Callable[[Any, StoreWriter], Any]
    #: Its last argument is the place in the manifest, for messages.
    read: Callable[[Any, StoreReader, str], Any]


def expect(holds: bool, where: str, wanted: str) -> None:
    if not holds:
        raise Damaged(f"in its manifest, {where} is not {wanted}")


def plain(convert: Callable[[Any], Any], accepts: Callable[[Any], bool], wanted: str) -> Codec:
    """A value that JSON has a type for."""

    def read(data: Any, _: StoreReader, where: str) -> Any:
        expect(accepts(data), where, wanted)
        return data

    return Codec(lambda value, _: convert(value), read)


def whole(low: int = 0, high: int = 1 << 63) -> Codec:
    return plain(
        int, lambda data: type(data) is int and low <= data <= high, f"an integer from {low} to {high}"
    )


def one_of(*words: str) -> Codec:
    return plain(str, lambda data: data in words, f"one of {', '.join(words)}")


def _mended(text: str) -> str:
    """Without lone surrogates, which no terminal or file takes."""
    return text.encode(errors="replace").decode()


def _read_text(data: Any, _: StoreReader, where: str) -> str:
    expect(type(data) is str, where, "a string")
    return _mended(data)


def _read_number(data: Any, _: StoreReader, where: str) -> float:
    is_integer = type(data) is int and abs(data) < 1 << 64
    expect(is_integer or type(data) is float or data in ("nan", "inf", "-inf"), where, "a number")
    return float(data)


TEXT = Codec(lambda value, _: str(value), _read_text)
FLAG = plain(bool, lambda data: type(data) is bool, "true or false")
COUNT = whole()
INTEGER = whole(-(1 << 63))
NUMBER = Codec(lambda value, _: float(value) if math.isfinite(value) else str(float(value)), _read_number)
AMOUNT = plain(float, lambda data: type(data) in (int, float) and 0 <= data < 1e308, "a number of 0 or more")


def optional(inner: Codec) -> Codec:
    return Codec(
        lambda value, store: None if value is None else inner.write(value, store),
        lambda data, store, where: None if data is None else inner.read(data, store, where),
    )


def many(inner: Codec) -> Codec:
    """A tuple, as a list."""

    def read(data: Any, store: StoreReader, where: str) -> tuple[Any, ...]:
        expect(type(data) is list, where, "a list")
        return tuple(inner.read(item, store, f"{where}[{index}]") for index, item in enumerate(data))

    return Codec(lambda values, store: [inner.write(value, store) for value in values], read)


def row(*parts: Codec) -> Codec:
    """A tuple of fixed length."""

    def read(data: Any, store: StoreReader, where: str) -> tuple[Any, ...]:
        expect(type(data) is list and len(data) == len(parts), where, f"a list of {len(parts)}")
        return tuple(part.read(item, store, where) for part, item in zip(parts, data, strict=True))

    return Codec(lambda values, store: [p.write(v, store) for p, v in zip(parts, values, strict=True)], read)


def pairs(key: Codec, value: Codec) -> Codec:
    """A dict, as a list of pairs: its order counts, and its keys need not be strings."""
    items = many(row(key, value))
    return Codec(
        lambda mapping, store: items.write(mapping.items(), store),
        lambda data, store, where: dict(items.read(data, store, where)),
    )


def later(get: Callable[[], Codec]) -> Codec:
    """For a record that holds its own kind."""
    return Codec(lambda *given: get().write(*given), lambda *given: get().read(*given))


class Renamed(NamedTuple):
    """For a key whose field has another name."""

    field: str
    codec: Codec


class Record(Generic[T]):
    """A dataclass, as an object. The keywords are the format's keys, and never change.

    A key may be absent if its field has a default, and unknown keys are ignored. So a new field is one
    more keyword, and needs no new version. `unsaved` names the fields that stay out on purpose.
    """

    def __init__(self, kind: type[T], unsaved: tuple[str, ...] = (), /, **keys: Codec | Renamed) -> None:
        self.kind, self.unsaved = kind, unsaved
        self.keys = {key: how if isinstance(how, Renamed) else Renamed(key, how) for key, how in keys.items()}
        self.codec = Codec(self.write, self.read)
        self._required = {
            field.name
            for field in dataclasses.fields(kind)  # type: ignore[arg-type]
            if field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
        }

    def write(self, value: T, store: StoreWriter) -> dict[str, Any]:
        return {key: codec.write(getattr(value, field), store) for key, (field, codec) in self.keys.items()}

    def read(self, data: Any, store: StoreReader, where: str) -> T:
        expect(type(data) is dict, where, "an object")
        values = {}
        for key, (field, codec) in self.keys.items():
            place = f"{where}.{key}".lstrip(".")
            if key in data:
                values[field] = codec.read(data[key], store, place)
            elif field in self._required:
                raise Damaged(f"its manifest lacks {place}")
        return self.kind(**values)
