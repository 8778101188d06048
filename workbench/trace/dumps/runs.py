"""Tells apart the runs of a compiler that one log holds, as from `--split-input-file` or a CI job."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.trace.dumps.failures import crash_ending
from workbench.trace.dumps.history import enclosed, enclosing_passes, is_whole
from workbench.trace.dumps.module import Key, Module, alike, key_of
from workbench.trace.dumps.split import Dump, Log

#: A shell or a test driver echoes the command. A stack dump and a quoted RUN line show it too, but later.
_COMMAND = re.compile(r"^(?!\s*//|.*Program arguments:).*\s--?[\w-]*print-ir-(?:after|before)\b", re.M)
#: A compiler prints its result as it ends.
_RESULT = re.compile(r'^(?:module\b.*|"builtin\.module"\(\).*)\{$', re.M)
_FUNCTION = re.compile(
    r'^ *"?\w+\.func\b(?:[^@\n"]*@("[^"]*"|[\w$.-]+)|".*\bsym_name = ("[^"]*")).*\{$', re.M
)


def split_runs(log: Log) -> list[Log]:
    """Cut where the log shows that another run begins."""
    return _cut(log, list(_certain_starts(log.dumps)))


def possible_runs(log: Log) -> list[Log]:
    """Cut one run of `split_runs` where another may begin. With both kinds of dump, there is no such place."""
    dumps = log.dumps
    # A log that shows its one input would show a second one too.
    if _has_both_kinds(dumps, inputs=1):
        return [log]
    results = [at for at in range(1, len(dumps)) if _RESULT.search(dumps[at].output)]
    return _cut(log, _repetitions(dumps) or results)


def _has_both_kinds(dumps: Sequence[Dump], inputs: int = 2) -> bool:
    return sum(not dump.header.after for dump in dumps) >= inputs and any(
        dump.header.after and not dump.header.failed for dump in dumps
    )


def _certain_starts(dumps: Sequence[Dump]) -> Iterator[int]:
    both, inside = _has_both_kinds(dumps), enclosing_passes(dumps)
    known, start, resumed = _Known(), 0, 0
    for at, dump in enumerate(dumps):
        if at < resumed:
            continue
        whole = is_whole(dump, known.module)
        has_ended = at and (
            _follows_an_end(dump)
            or (dumps[at - 1].header.failed and not dump.header.failed and (whole or known.failed_whole))
        )
        is_other = at and (
            (both and not dump.header.after and at not in inside and known.contradicts(dump, whole))
            or (not both and whole and dump.header == dumps[start].header and known.is_stranger(dump))
        )
        if is_other and not has_ended and (resumed := known.resumes(dumps, at)):
            continue
        if has_ended or is_other:
            known, start = _Known(), at
            yield at
        known.add(dump)


def _follows_an_end(dump: Dump) -> bool:
    return bool(_COMMAND.search(dump.output) or crash_ending(dump.output))


class _Known:
    """What the dumps of one run have shown of its module so far."""

    def __init__(self) -> None:
        self.module = Module(enclosed(""))
        self.whole: str | None = None
        self.parts: dict[Key, str] = {}
        self.failed_whole = False

    def add(self, dump: Dump) -> None:
        if not dump.text:
            return
        is_top = self.module.update(dump.text, dump.is_top)
        self.failed_whole = is_top and dump.header.failed
        if is_top:
            self.whole = dump.text
        elif not self.whole:
            self.parts[key_of(dump.text)] = dump.text

    def contradicts(self, dump: Dump, whole: bool) -> bool:
        """Whether a pass began on something else than the passes before it had left."""
        if not dump.text:
            return False
        if not whole:
            found = self.module.find(dump.text)
            return not alike(found, dump.text) if found else bool(self.whole)
        if self.whole:
            return not self.module.is_alike(dump.text)
        module = Module(dump.text)
        return any(not alike(module.find(part) or "", part) for part in self.parts.values())

    def is_stranger(self, dump: Dump) -> bool:
        old, new = (set(_FUNCTION.findall(text or "")) for text in (self.whole, dump.text))
        return bool(old and new) and old.isdisjoint(new)

    def resumes(self, dumps: Sequence[Dump], start: int) -> int:
        """If a pass compiles another program from `start` on, the dump after that pass. Otherwise 0."""
        if not self.is_stranger(dumps[start]):
            return 0
        own = set(_FUNCTION.findall(self.whole or ""))
        for at in range(start + 1, len(dumps)):
            dump = dumps[at]
            if dump.header == dumps[start].header or _follows_an_end(dump):
                break
            if not own.isdisjoint(_FUNCTION.findall(dump.text or "")):
                return at if dump.header.after and is_whole(dump) else 0
        return 0


def _repetitions(dumps: Sequence[Dump]) -> list[int]:
    """If the log is one pipeline over and over, the dump at which each repetition begins."""
    steps: list[tuple[str, int]] = []
    times: Counter[tuple[str, Key]] = Counter()
    most: Counter[str] = Counter()
    for at, dump in enumerate(dumps):
        name, key = dump.header.name, (dump.header.op or "", dump.header.symbol)
        key = key if dump.header.op else key_of(dump.text or "")
        # A nested pass is dumped for each function, and is one step of the pipeline.
        times[name, key] += 1
        if times[name, key] > most[name]:
            most[name] += 1
            steps.append((name, at))
    names = [name for name, _ in steps]
    for period in range(1, len(names) // 2 + 1):
        if not len(names) % period and names[period:] == names[:-period]:
            return [at for _, at in steps[period::period]]
    return []


def _cut(log: Log, starts: Sequence[int]) -> list[Log]:
    runs, dumps, start = [], list(log.dumps), 0
    for at in starts:
        end, beginning = _shared_output(dumps[at])
        dumps[at] = replace(dumps[at], output=beginning)
        runs.append(Log(dumps[start:at], end, cut_off=not dumps[at - 1].text))
        start = at
    return [*runs, Log(dumps[start:], log.output, log.cut_off)]


def _shared_output(first: Dump) -> tuple[str, str]:
    """Of what stands before the first dump of a run: the part of the run before, and its own."""
    output = first.output
    if commands := list(_COMMAND.finditer(output)):
        return output[: commands[-1].start()], output[commands[-1].start() :]
    return ("", output) if first.header.after and not crash_ending(output) else (output, "")
