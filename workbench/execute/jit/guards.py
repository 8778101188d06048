"""Adds the guards to a module in the LLVM dialect, line by line.

The custom form has one op on each line, and changes little between versions of MLIR. Editing it as text takes a
fraction of the time that an op tree would. A tag, `(op + 1) << 32 | writes`, tells the runtime what is going on.
"""

import re
from dataclasses import dataclass
from itertools import count

from workbench.execute.jit.lowering import labelled_op
from workbench.execute.llvm_types import layout_of
from workbench.ir.scan import STRING
from workbench.toolchain.worker.jit.sizes import FILL_BYTES

_VALUE = r"%[\w#]+"
_OP = re.compile(rf'\s+(?:({_VALUE})(?::\d+)? = )?"?llvm\.([\w.]+)"?(.*?)(?: loc\(.*)?$')
_GLOBAL = re.compile(rf"^  llvm\.mlir\.global [^@]*(@{STRING}|@[\w$.]+)\(.* : (\S.*?) (loc\(.*)$", re.M)
_LOAD = re.compile(rf" (?:volatile )?({_VALUE}).* : !llvm\.ptr -> (.+)")
_STORE = re.compile(rf" (?:volatile )?{_VALUE}, ({_VALUE}).* : (.+), !llvm\.ptr")
_ALLOCA = re.compile(rf" (?:inalloca )?({_VALUE}) x (.+?)(?: {{.*}})? : \((i\d+)\) -> !llvm\.ptr")
_COPY = re.compile(rf"\(({_VALUE}), ({_VALUE}), ({_VALUE})\).* : \(!llvm\.ptr, !llvm\.ptr, i64\).*")
_INSERT = re.compile(rf" ({_VALUE}), ({_VALUE})\[(\d+)[\d, ]*\] : (.+)")
_POINTER_OF = re.compile(rf" ({_VALUE})\[1\] : !llvm\.struct<\(ptr, ptr, ")
_DESCRIPTOR = "!llvm.struct<(ptr, ptr, "
_DIVISIONS = ("sdiv", "udiv", "srem", "urem")
_OTHER_WRITES = ("atomicrmw", "cmpxchg", "intr.memset", "intr.masked.store", "intr.masked.scatter")

#: A pointer, a size that is a value or a number, and whether it is written.
_Range = tuple[str, str | int, bool]


@dataclass(frozen=True)
class _Origin:
    """The stack buffer or global that a pointer was made from."""

    pointer: str
    #: A value, or a number.
    size: str | int
    op: int
    on_stack: bool


def add_guards(text: str, *, checked: bool) -> str:
    """Fill the stack, and name the op of each allocation and call. If `checked`, test each access too."""
    return _Guards(text, checked).edit()


class _Guards:
    def __init__(self, text: str, checked: bool) -> None:
        self.lines, self.checked = text.split("\n"), checked
        self.globals = {
            found[1]: (layout.size, _op_of(found[3]))
            for found in _GLOBAL.finditer(text)
            if (layout := layout_of(found[2]))
        }
        self.own_malloc = not re.search(r"llvm\.func @malloc\(i64\)", text)
        self.output: list[str] = []
        self.fresh = (f"%wb{number}" for number in count())
        self.constants: dict[str, int] = {}
        self.sums: dict[str, str] = {}
        self.origins: dict[str, _Origin] = {}
        #: For a struct of results: which members are descriptors of stack buffers.
        self.members: dict[str, dict[str, _Origin]] = {}

    def edit(self) -> str:
        in_function = False
        for number, line in enumerate(self.lines):
            if not line.startswith(("   ", "  ^")):
                in_function = line.startswith("  llvm.func ")
                self._forget(*self.constants, *self.sums, *self.origins, *self.members)
            elif in_function and (op := _OP.match(line)):
                self._forget(op[1])
                if self._edit_op(op[1], op[2], op[3], line, number):
                    continue
            elif "^" in line:  # Sibling regions use the same names.
                self._forget(*re.findall(rf"({_VALUE}): ", line))
            self.output.append(line)
        return "\n".join(self.output)

    def _forget(self, *values: str) -> None:
        for known in (self.constants, self.sums, self.origins, self.members):
            for value in values:
                known.pop(value, None)

    def _edit_op(self, result: str, name: str, rest: str, line: str, number: int) -> bool:
        """Put out what must come before the op. True if the op itself was put out, or replaced."""
        if name == "mlir.constant":
            if value := re.match(r"\((\d+) : (?:index|i64)\) : i64", rest):
                self.constants[result] = int(value[1])
        elif name == "add":
            self.sums[result] = rest
        elif name == "alloca":
            return self._alloca(result, rest, line)
        elif name == "call":
            return self._call(result, rest, line, number)
        elif name in ("mlir.undef", "mlir.poison"):
            return self._undefined(result, rest.removeprefix(" : "))
        elif name == "return":
            return self._return(rest)
        elif name in ("insertvalue", "extractvalue", "getelementptr", "mlir.addressof"):
            self._follow_pointer(result, name, rest)
        elif self.checked:
            self._check(name, rest, line)
        return False

    def _new(self, op: str) -> str:
        value = next(self.fresh)
        self.output.append(f"    {value} = {op}")
        return value

    def _number(self, value: str | int) -> str:
        return value if isinstance(value, str) else self._new(f"llvm.mlir.constant({value} : i64) : i64")

    def _invoke(self, helper: str, pointers: list[str], numbers: list[str | int]) -> None:
        types = ", ".join(["!llvm.ptr"] * len(pointers) + ["i64"] * len(numbers))
        operands = ", ".join([*pointers, *map(self._number, numbers)])
        self.output.append(f"    llvm.call @{helper}({operands}) : ({types}) -> ()")

    def _alloca(self, result: str, rest: str, line: str) -> bool:
        found = _ALLOCA.fullmatch(rest)
        if not found or not (layout := layout_of(found[2])):
            return False
        self._invoke("wb_at", [], [_tag(line, writes=True)])
        self.output.append(line)
        elements = found[1] if found[3] == "i64" else self._new(f"llvm.zext {found[1]} : {found[3]} to i64")
        size = self._new(f"llvm.mul {elements}, {self._number(layout.stride)} : i64")
        self._invoke("wb_fill_stack", [result], [size])
        self.origins[result] = _Origin(result, size, _op_of(line), on_stack=True)
        return True

    def _call(self, result: str, rest: str, line: str, number: int) -> bool:
        found = re.match(rf" @malloc\(({_VALUE})\)", rest)
        if not found or self.own_malloc:
            self._invoke("wb_at", [], [_tag(line)])
            return False
        # MLIR aligns a buffer by asking for `size + alignment` bytes and rounding the pointer up.
        after, padding = "".join(self.lines[number + 1 : number + 9]), 0
        for term in re.findall(_VALUE, self.sums.get(found[1], "")):
            if f"llvm.ptrtoint {result} " in after and re.search(rf"llvm\.urem {_VALUE}, {term} ", after):
                padding = self.constants.get(term, 0)
        operands = f"{found[1]}, {self._number(padding)}, {self._number(_op_of(line))}"
        self.output.append(
            f"    {result} = llvm.call @wb_allocate({operands}) : (i64, i64, i64) -> !llvm.ptr"
        )
        return True

    def _undefined(self, result: str, type_: str) -> bool:
        """What mem2reg leaves of an uninitialised read must not depend on luck either."""
        layout = layout_of(type_)
        if not layout or layout.kind not in ("int", "float", "vector") or layout.size > FILL_BYTES:
            return False
        fill = self._new("llvm.mlir.addressof @wb_fill : !llvm.ptr")
        self.output.append(f"    {result} = llvm.load {fill} : !llvm.ptr -> {type_}")
        return True

    def _follow_pointer(self, result: str, name: str, rest: str) -> None:
        origin = None
        if name == "mlir.addressof":
            if known := self.globals.get(rest.partition(" : ")[0].strip()):
                origin = _Origin(result, known[0], known[1], on_stack=False)
        elif not self.origins:
            return
        elif name == "getelementptr":
            base = re.search(_VALUE, rest)
            origin = self.origins.get(base[0]) if base else None
        elif name == "extractvalue":
            origin = self.origins.get(found[1]) if (found := _POINTER_OF.match(rest)) else None
        elif (found := _INSERT.match(rest)) and found[4].startswith(_DESCRIPTOR):
            origin = self.origins.get(found[1] if found[3] == "1" else found[2])
        elif found:
            members = {k: v for k, v in self.members.get(found[2], {}).items() if k != found[3]}
            inserted = self.origins.get(found[1])
            self.members[result] = {**members, found[3]: inserted} if inserted else members
        if origin:
            self.origins[result] = origin

    def _return(self, rest: str) -> bool:
        """A returned stack buffer gets an address that faults and tells its allocation."""
        value, _, type_ = rest.strip().partition(" : ")
        places = {f"{place}, 1": origin for place, origin in self.members.get(value, {}).items()}
        if type_.startswith(_DESCRIPTOR) and value in self.origins:
            places = {"1": self.origins[value]}
        if not type_.startswith("!llvm.struct<(") or "(ptr, ptr, " not in type_:
            return False
        for place, origin in places.items():
            if origin.on_stack:
                dead = self._new(f"llvm.call @wb_dead_stack({self._number(origin.op)}) : (i64) -> !llvm.ptr")
                value = self._new(f"llvm.insertvalue {dead}, {value}[{place}] : {type_}")
        self.output.append(f"    llvm.return {value} : {type_}")
        return True

    def _check(self, name: str, rest: str, line: str) -> None:
        if ranges := _ranges(name, rest):
            for pointer, size, writes in ranges:
                self._check_range(pointer, size, _tag(line, writes))
        elif name in ("load", "store", *_DIVISIONS, *_OTHER_WRITES) or name.startswith("intr.masked."):
            self._invoke("wb_at", [], [_tag(line, writes=name in ("store", *_OTHER_WRITES))])

    def _check_range(self, pointer: str, size: str | int, tag: int) -> None:
        if origin := self.origins.get(pointer):
            self._invoke("wb_check_within", [pointer, origin.pointer], [size, tag, origin.size, origin.op])
        else:
            self._invoke("wb_check", [pointer], [size, tag])


def ranges_of(line: str) -> list[_Range]:
    """What the op on a line reads and writes, if it is a plain load, store or copy."""
    return _ranges(op[2], op[3]) if (op := _OP.match(line)) else []


def _ranges(name: str, rest: str) -> list[_Range]:
    access = _LOAD.fullmatch(rest) if name == "load" else _STORE.fullmatch(rest) if name == "store" else None
    if access and (layout := layout_of(access[2])):
        return [(access[1], layout.size, name == "store")]
    if name in ("intr.memcpy", "intr.memmove") and (copy := _COPY.fullmatch(rest)):
        return [(copy[2], copy[3], False), (copy[1], copy[3], True)]
    return []


def _op_of(line: str) -> int:
    op = labelled_op(line)
    return -1 if op is None else op


def _tag(line: str, writes: bool = False) -> int:
    return (_op_of(line) + 1) << 32 | writes
