"""Replays the dumps of a log into the whole module after each pass."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from workbench.monitor import Monitor
from workbench.trace.dumps.header import Header
from workbench.trace.dumps.module import MODULE, Module, Version, key_of, text_of
from workbench.trace.dumps.split import Dump, Log


@dataclass(frozen=True)
class Event:
    """One run of a pass on one op."""

    header: Header
    #: The op's name, None for the top module, and its symbol.
    op: str | None
    symbol: str | None
    #: The whole module afterwards, and the dump that showed the op. None if the log lacks them.
    module: Version | None
    dump: str | None
    #: What the log holds between the start of the pass and its end.
    output: str
    #: The symbol of the op at the top level that holds the op.
    holder: str | None = None


@dataclass
class History:
    first: Version | None = None
    events: list[Event] = field(default_factory=list)
    #: What the log holds after the last event.
    output: str = ""
    #: The pass that began last, if the log does not show its end.
    unfinished: Event | None = None
    #: Whether that pass should have had a dump after it.
    ends_early: bool = False
    #: Whether the module was put together without a dump of all of it.
    partial: bool = False
    #: Whether a dump fitted several ops equally well.
    guessed: bool = False
    #: By the number of a stage: what the pass around its own had made of the module when its own began.
    drifted: dict[int, Event] = field(default_factory=dict)


def replay(log: Log, monitor: Monitor) -> History:
    if not log.dumps:
        return History()
    if (
        not any(dump.header.after and not dump.header.failed for dump in log.dumps)
        and not log.dumps[0].header.after
    ):
        return _from_before_dumps(log, monitor)
    return _from_after_dumps(log, monitor)


def _from_after_dumps(log: Log, monitor: Monitor) -> History:
    history = History()
    module, history.partial = _module_at(log.dumps, 0)
    if not log.dumps[0].header.after and log.dumps[0].text:
        history.first = module.version
    output, begun, shown = "", 0, module.version
    inside, around = enclosing_passes(log.dumps), None
    for index, dump in enumerate(log.dumps):
        monitor.report("Rebuilding the modules", index, len(log.dumps))
        output += dump.output
        if not dump.header.after:
            begun += 1
            is_top = not dump.text or module.update(dump.text, dump.is_top)
            history.unfinished = _event(dump, is_top, None, "")
            around = log.dumps[inside[index]] if index in inside else None
            continue
        if module.version is not shown and around:
            history.drifted[len(history.events) + 1] = _event(around, is_whole(around), module.version, "")
        is_top = not dump.text or module.update(dump.text, dump.is_top)
        history.events.append(
            _event(dump, is_top, module.version if dump.text else None, output, module.holder)
        )
        output, shown, history.unfinished = "", module.version, None
    # With --mlir-print-ir-after-change, most passes have no dump after them.
    history.ends_early = bool(history.unfinished) and begun == len(history.events) + 1
    history.output, history.guessed = output + log.output, module.guessed
    return history


def enclosing_passes(dumps: Sequence[Dump]) -> dict[int, int]:
    """For each "Before" dump that stands between the two dumps of another pass, that pass's "Before" dump."""
    waiting: dict[tuple[str, str | None], list[int]] = {}
    inside: dict[int, int] = {}
    for at, dump in enumerate(dumps):
        begun = waiting.setdefault((dump.header.name, dump.header.symbol or key_of(dump.text or "")[1]), [])
        if not dump.header.after:
            begun.append(at)
        elif begun:
            start = begun.pop()
            begun.clear()  # With --mlir-print-ir-after-change, the earlier ones have ended unseen.
            for inner in range(start + 1, at):
                inside.setdefault(inner, start)
    return inside


def _from_before_dumps(log: Log, monitor: Monitor) -> History:
    """What a pass did shows in the next dump that holds its op."""
    dumps, sights = log.dumps, _Sights(log.dumps)
    module, partial = _module_at(dumps, 0)
    history = History(module.version if dumps[0].text else None, partial=partial, output=log.output)
    for index, dump in enumerate(dumps):
        monitor.report("Rebuilding the modules", index, len(dumps))
        if dump.header.after or not dump.text:
            continue
        is_top = dump.is_top or module.find(dump.text) is None
        later = sights.of_top(index, module) if is_top else sights.of_part(index, dump.text)
        output = dumps[index + 1].output if index + 1 < len(dumps) else ""
        if not later:
            history.events.append(_event(dump, is_top, None, output))
            continue
        shown, text = later
        module.update(text, is_top)
        failed = shown.header.after and shown.header.name == dump.header.name
        header = shown.header if failed else dump.header
        output += shown.output if failed and shown is not dumps[index + 1] else ""
        history.events.append(
            _event(Dump(header, text, is_top, ""), is_top, module.version, output, module.holder)
        )
    if history.events and not history.events[-1].module:
        history.unfinished, history.ends_early = history.events.pop(), True
    history.guessed = module.guessed
    return history


class _Sights:
    """Finds the next dump that shows the op of a dump, and the op's text in it."""

    def __init__(self, dumps: Sequence[Dump]) -> None:
        self.dumps = dumps
        self.keys = [key_of(dump.text or "") for dump in dumps]
        self.around = lru_cache(4)(lambda dump: Module(dump.text if is_whole(dump) else enclosed(dump.text)))

    def of_top(self, index: int, module: Module) -> tuple[Dump, str] | None:
        if index + 1 == len(self.dumps) or not self.dumps[index + 1].text:
            return None
        return self.dumps[index + 1], text_of(_module_at(self.dumps, index + 1, module)[0].version)

    def of_part(self, index: int, text: str) -> tuple[Dump, str] | None:
        key = self.keys[index]
        for at in range(index + 1, len(self.dumps)):
            later, other = self.dumps[at], self.keys[at]
            if not later.text:
                return None
            if other == key and not later.is_top:
                return later, later.text
            if (other[0] != key[0] or later.is_top) and (found := self.around(later).find(text)):
                return later, found
        return None


def _module_at(dumps: Sequence[Dump], start: int, known: Module | None = None) -> tuple[Module, bool]:
    """The module as dump `start` began, from the first sight of each part; and whether parts may be missing."""
    end = next((at for at in range(start, len(dumps)) if is_whole(dumps[at], known)), len(dumps))
    parts = [dump.text for dump in dumps[start:end] if dump.text]
    # A pass on a part leaves the rest alone, so the next whole module shows the rest, unless a pass came first.
    if end < len(dumps) and (not parts or not dumps[end].header.after):
        whole = dumps[end].text
    else:
        whole = text_of(known.version) if known else None
    module = Module(whole or enclosed("", generic=bool(parts) and parts[0].startswith('"')))
    if whole:
        for text in reversed(parts):
            module.update(text, is_top=False)
    else:
        for text in parts:
            if module.find(text) is None:
                module.add(text)
    return module, not whole


def is_whole(dump: Dump, known: Module | None = None) -> bool:
    if not dump.text or dump.is_top:
        return bool(dump.text)
    return key_of(dump.text)[0] == MODULE and not (known and known.find(dump.text))


def enclosed(text: str, generic: bool = False) -> str:
    body = "".join(f"  {line}\n" for line in text.splitlines())
    return f'"{MODULE}"() ({{\n{body}}}) : () -> ()\n' if generic else f"module {{\n{body}}}\n"


def _event(dump: Dump, is_top: bool, module: Version | None, output: str, holder: str | None = None) -> Event:
    header = dump.header
    if header.op:
        op, symbol = header.op if header.op != MODULE or header.symbol else None, header.symbol
    else:
        op, symbol = key_of(dump.text) if dump.text and not is_top else (None, None)
    return Event(header, op, symbol, module, dump.text, output, holder or symbol)
