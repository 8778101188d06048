"""Cuts a log into its dumps and the output between them."""

import contextlib
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from workbench.files import text_pieces
from workbench.ir.constants import Constants, replace_references
from workbench.ir.relabel import without_locations
from workbench.ir.scan import STRING, ParseError, quote, unquote
from workbench.monitor import Monitor
from workbench.toolchain.process.watch import Output
from workbench.trace.dumps.aliases import Aliases, Names, TooLarge, on_one_line
from workbench.trace.dumps.header import Header, prefix_pattern, read_header
from workbench.trace.dumps.lines import LineReader
from workbench.trace.dumps.origins import Origins

_ALIAS = re.compile(r"[#!][\w$.-]+ = ")
_OP_START = re.compile(r'(?:%[^=]*= )?(?:"\w+\.[\w.$]+"\(|(?:[a-z_]\w*\.[\w.$]+|module)(?:[ (<]|$))')
#: A last line that is whole even if no line end follows it.
_OP_END = re.compile(r"\}(?:\).* -> \(\))?(?: \{.*\})?(?: loc\(.*\))?")
_RESOURCE = re.compile(rf'(?<![^\s{{,])({STRING}|[\w$.-]+): "(0x|@)(\w*)"')
_MODULE_FILE = re.compile(r".*\d.*\.(?:mlir|txt|log|ir)(?:\.gz|\.xz|\.bz2|\.zst)?")
_WHEN = re.compile(r"(?:^|[._-])(before|after)(?:[._-]|$)", re.I)
OPENERS = ("{", "[", "(", "<", ",")


@dataclass(frozen=True)
class Dump:
    header: Header
    #: The op, without aliases, locations and large constants. None if it is cut off.
    text: str | None
    #: Whether it is known to be the top module.
    is_top: bool
    #: What else the log holds since the dump before.
    output: str


@dataclass(frozen=True)
class Log:
    dumps: list[Dump]
    #: What follows the last dump.
    output: str
    cut_off: bool
    origins: Origins = field(default_factory=Origins)


def numbered_files(folder: Path) -> list[Path]:
    """In order. `--mlir-print-ir-tree-dir` puts a count for each op around the dumped one before its own."""

    def order(path: Path) -> tuple[list[int], Path]:
        counts = re.match(r"(?:\d+_)+", path.name)
        # A count that has not begun is printed as -1 without its sign.
        return [(int(n) + 1) % 2**32 for n in re.findall(r"\d+", counts[0] if counts else path.name)], path

    def numbered(paths: Iterable[Path]) -> list[Path]:
        return [path for path in paths if _MODULE_FILE.fullmatch(path.name) and path.is_file()]

    trees = [tree.rglob("*") for tree in folder.glob("builtin_module_*")]
    if re.match(r"[a-z]\w*_[\w-]+$", folder.name) and any(folder.glob("*_*/*_*_*.mlir")):
        trees.append(folder.glob("*/**/*"))
    return sorted({path for paths in (folder.iterdir(), *trees) for path in numbered(paths)}, key=order)


def split_log(log: Path | str | Iterator[str], constants: Constants, monitor: Monitor) -> tuple[Log, Names]:
    """From a file, a folder, the text itself, or its pieces as they come. A log may hold no dump."""
    splitter = _Splitter(LineReader(constants, monitor))
    if isinstance(log, str):
        splitter.read(splitter.reader.lines([io.StringIO(log.removeprefix("\ufeff"), newline=None).read()]))
    elif not isinstance(log, Path):
        splitter.read(splitter.reader.lines(log))
    elif log.is_dir():
        for index, path in enumerate(numbered_files(log)):
            monitor.report("Reading the log", index, None, path.name)
            splitter.read_file(list(splitter.reader.lines(text_pieces(path))), path.name, is_first=not index)
    else:
        splitter.read(splitter.reader.lines(text_pieces(log)))
    return splitter.finish(), splitter.aliases.names()


class _Splitter:
    def __init__(self, reader: LineReader) -> None:
        self.reader, self.constants = reader, reader.constants
        self.dumps: list[Dump] = []
        self.output, self.aliases, self.origins = Output(), Aliases(), Origins()
        self.prefix: re.Pattern[str] | None = None
        self.texts: dict[str, str] = {}
        #: The name in the constants of each resource, by its name and data in the log.
        self.stored: dict[tuple[str, str], str] = {}
        self.renamed: dict[str, str] = {}
        self.cut_off = False
        self.begin(None, "")

    def begin(self, header: Header | None, output: str) -> None:
        self.header, self.output_before = header, output
        self.body: list[str] = []
        self.definitions: list[str] = []
        self.locations: list[str] = []
        self.has_resources = False
        self.state = self.before_op if header else self.elsewhere

    def read(self, lines: Iterable[str]) -> None:
        line = ""
        for line in lines:
            if " IR Dump " in line and (found := read_header(line)):
                self.end_dump()
                self.prefix = prefix_pattern(found[0])
                output = self.output.take_now()
                if self.prefix and not self.dumps:
                    output = "\n".join(map(self.without_prefix, output.split("\n")))
                self.begin(found[1], output)
            else:
                self.state(self.without_prefix(line) if self.prefix else line)
        last = self.without_prefix(line)
        if self.reader.unended and self.body[-1:] == [last] and not _OP_END.fullmatch(last):
            self.state = self.in_op
        self.end_dump()

    def read_file(self, lines: list[str], name: str, is_first: bool) -> None:
        """A file of a folder. Without a header it is a whole module, and its name tells the pass."""
        if any(map(read_header, lines[:20])):
            self.read(lines)
            return
        words = re.sub(r"(?:\.(?:mlir|txt|log|ir|gz|xz))+$", "", name)
        words = re.sub(r"^(?:[A-Za-z]+[._-]?)??\d+(?:[._-]\d+)*(?:[._-]|$)", "", words)
        when = _WHEN.search(words)
        after = when[1].lower() == "after" if when else not is_first
        self.begin(Header(after, _WHEN.sub("", words) or name), "")
        self.state = self.loose
        for line in lines:
            self.state(line)
        if self.state == self.loose:
            self.state = self.after_op
        self.has_resources = True
        self.end_dump()

    def finish(self) -> Log:
        texts = {text: self.aliases.with_mnemonics(text) for text in self.texts}
        dumps = [replace(dump, text=texts[dump.text]) if dump.text else dump for dump in self.dumps]
        return Log(dumps, self.output.take_now(), self.cut_off or self.reader.damaged, self.origins)

    def without_prefix(self, line: str) -> str:
        found = self.prefix.match(line) if self.prefix else None
        return line[found.end() :] if found else line

    def elsewhere(self, line: str) -> None:
        if line.strip():
            self.output.add(line.encode() + b"\n")

    def before_op(self, line: str) -> None:
        if _OP_START.match(line):
            self.body.append(line)
            self.state = self.in_op if line.rstrip().endswith(OPENERS) else self.after_op
        elif _ALIAS.match(line):
            self.definitions.append(line)
        elif self.definitions and line.startswith((" ", "]", "}", ")", ">")):
            self.definitions[-1] += "\n" + line
        else:
            self.elsewhere(line)

    def in_op(self, line: str) -> None:
        if line.startswith(("  ", "^")):
            self.body.append(line)
        elif line.startswith(("}", "]", ")", ">")):
            self.body.append(line)
            closes = line.startswith("}") or not any(part.endswith("{") for part in self.body)
            if closes and not line.rstrip().endswith(OPENERS):
                self.state = self.after_op
        elif "PLEASE submit a bug report" in line or line.startswith("Stack dump"):
            self.state = self.elsewhere
            self.elsewhere(line)
        else:
            self.elsewhere(line)

    def after_op(self, line: str) -> None:
        if line.startswith("{-#"):
            self.state, self.has_resources = self.in_resources, True
            self.in_resources(line)
        elif _ALIAS.match(line):  # Those that follow the op are locations.
            self.locations.append(line)
        else:
            self.elsewhere(line)

    def loose(self, line: str) -> None:
        """A file of its own may be written by hand."""
        if line.startswith("{-#"):
            self.after_op(line)
        elif _ALIAS.match(line) and not line.rstrip().endswith(OPENERS):
            self.definitions.append(line)
        elif line.strip() and not line.lstrip().startswith("//"):
            self.body.append(line)

    def in_resources(self, line: str) -> None:
        for name, kind, data in _RESOURCE.findall(line):
            self.store(unquote(name), data, is_hex=kind == "0x")
        if line.rstrip().endswith("#-}"):
            self.state = self.after_op

    def store(self, name: str, data: str, is_hex: bool) -> None:
        if (name, data) not in self.stored:
            try:
                raw = bytes.fromhex(data) if is_hex else self.reader.resources[data].read()
            except (ValueError, KeyError):
                return
            # Earlier stages keep the data that they had.
            own = f"{name}_{len(self.stored)}" if name in self.constants else name
            self.stored[name, data] = self.constants.add(
                memoryview(raw)[4:], own, int.from_bytes(raw[:4], "little")
            )
        if self.stored[name, data] == name:
            self.renamed.pop(name, None)
        else:
            self.renamed[name] = f"dense_resource<{quote(self.stored[name, data])}>"

    def end_dump(self) -> None:
        if not self.header:
            return
        complete = bool(self.body) and self.state in (self.after_op, self.in_resources)
        self.cut_off = self.state != self.after_op
        text = self.clean("\n".join(self.body) + "\n") if complete else None
        is_top = bool(self.header.op or self.definitions or self.has_resources)
        self.dumps.append(
            Dump(self.header, text and self.texts.setdefault(text, text), is_top, self.output_before)
        )
        self.begin(None, "")

    def clean(self, text: str) -> str:
        if "loc(" in text:
            self.origins.note(self.body, [*self.definitions, *self.locations])
            with contextlib.suppress(ParseError):
                text = without_locations(text)
        if self.renamed:
            text = replace_references(text, self.renamed.get)
        try:
            return self.aliases.expand(on_one_line(text), self.definitions)
        except TooLarge:
            return "\n".join([*self.definitions, text])
