"""One edit of a module, on a private tree. It knows no dialect well: the verifier has the last word."""

from collections.abc import Iterable
from dataclasses import replace

from workbench.execute.signature import functions, port_of
from workbench.ir.attributes import Array, symbol_path
from workbench.ir.parser import parse_generic
from workbench.ir.printer import print_tree
from workbench.ir.tree import Block, Op, Value
from workbench.ir.types import function_type
from workbench.replay.reduce.draft import Draft, elements
from workbench.replay.reduce.values import Values, literal, made_up

_MAX_LITERAL_ELEMENTS = 64


class Impossible(Exception):
    """This edit cannot be made here."""


def is_function(op: Op) -> bool:
    return op.attributes.get("function_type", "").startswith("(") and bool(op.children())


def function_of(op: Op) -> Op | None:
    return next(filter(is_function, op.ancestors()), None)


def is_free(op: Op) -> bool:
    return op.name.endswith(".dealloc")


def is_terminator(op: Op) -> bool:
    block = op.block
    if not block or block.ops[-1] is not op or op.results:
        return False
    return block.parent is not None and not block.parent.name.endswith("module")


def referenced_symbols(ops: Iterable[Op]) -> set[str]:
    return {
        name for op in ops for text in op.attributes.values() if "@" in text for name in symbol_path(text)
    }


class Surgery:
    """`ops[i]` is the op with the id i in the draft, even after edits."""

    def __init__(self, draft: Draft, values: Values) -> None:
        self.draft, self.values = draft, values
        tree = parse_generic(draft.text)
        self.ops, self.root = tree.ops, tree.root
        self.entry = functions(tree).get(draft.entry or "")
        self._was_used = set(tree.users)
        self._was_named = referenced_symbols(self.ops) | draft.called
        #: The input for each argument of the entry.
        self.inputs: dict[Value, Array] = {}
        if self.entry and draft.inputs is not None:
            self.inputs = dict(zip(self.entry.regions[0].blocks[0].arguments, draft.inputs, strict=True))

    def uses(self) -> dict[Value, list[tuple[Op, int]]]:
        found: dict[Value, list[tuple[Op, int]]] = {}
        for op in self.root.walk():
            for index, value in enumerate(op.operands):
                found.setdefault(value, []).append((op, index))
        return found

    def erase(self, ops: Iterable[Op]) -> None:
        gone = set(ops)
        for block in {op.block for op in gone if op.block}:
            block.ops = [op for op in block.ops if op not in gone]

    def substitute(self, new: dict[Value, Value]) -> None:
        for op in self.root.walk():
            op.operands = [new.get(value, value) for value in op.operands]

    def seen(self, value: Value, uses: list[tuple[Op, int]]) -> Array | None:
        """At its first use, since a buffer changes after it is made."""
        found = [self.values.operands.get((op.id, index)) for op, index in uses[:1]]
        found += (
            [self.values.results.get((value.owner.id, value.index))] if isinstance(value.owner, Op) else []
        )
        return next((array for array in found if array is not None), None)

    def new_argument(self, function: Op | None, type_: str, seen: Array | None) -> Value:
        if function is None or function.symbol in self._was_named:
            raise Impossible
        block = function.regions[0].blocks[0]
        argument = Value("", type_, block, len(block.arguments))
        if function is self.entry and self.draft.inputs is not None:
            port = port_of(type_)
            if port is None:
                raise Impossible
            self.inputs[argument] = made_up(port) if seen is None else seen
        block.arguments.append(argument)
        return argument

    def new_constant(self, before: Op, type_: str, seen: Array | None) -> Value:
        port = port_of(type_)
        if not port or not before.block or elements(type_) > _MAX_LITERAL_ELEMENTS:
            raise Impossible
        attribute = literal(made_up(port) if seen is None else seen, port)
        if attribute is None:
            raise Impossible
        op = Op("arith.constant", attributes={"value": attribute}, properties=("value",), block=before.block)
        op.results = [Value("", type_, op)]
        before.block.ops.insert(before.block.ops.index(before), op)
        return op.results[0]

    def returns(self, function: Op) -> list[Op]:
        if function.symbol in self._was_named:
            raise Impossible
        ends = (block.ops[-1] for block in function.regions[0].blocks if block.ops)
        return [op for op in ends if op.name.endswith("return")]

    def finish(self, *, sweep: bool = True) -> Draft:
        """With `sweep`, what this edit left without a use goes too."""
        while sweep and (dead := self._dead()):
            self.erase(dead)
        for function in filter(is_function, self.root.walk()):
            self._retype(function)
        inputs = self.draft.inputs
        if self.entry and inputs is not None:
            inputs = tuple(self.inputs[argument] for argument in self.entry.regions[0].blocks[0].arguments)
        entry = (
            self.entry.symbol
            if self.entry and self.entry.block and self.entry in self.entry.block.ops
            else None
        )
        if entry is None and inputs is not None:
            raise Impossible
        return replace(self.draft, text=print_tree(self.root), entry=entry, inputs=inputs, blamed=())

    def _dead(self) -> list[Op]:
        uses, ops = self.uses(), list(self.root.walk())
        named, dead = referenced_symbols(ops) | self.draft.called, dict[Op, None]()
        for op in reversed(ops):
            users = [user for value in op.results for user, _ in uses.get(value, ()) if user not in dead]
            lost_use = any(value in self._was_used for value in op.results) and all(map(is_free, users))
            lost_name = op.symbol in self._was_named and op.symbol not in named and op is not self.entry
            if (lost_use and not _may_write(op)) or lost_name:
                dead |= dict.fromkeys([*op.walk(), *users])
        return list(dead)

    def _retype(self, function: Op) -> None:
        block: Block = function.regions[0].blocks[0]
        old_inputs, old_results = function_type(function.attributes["function_type"])
        ends = [b.ops[-1] for b in function.regions[0].blocks if b.ops and b.ops[-1].name.endswith("return")]
        inputs = tuple(argument.type for argument in block.arguments)
        results = tuple(value.type for value in ends[0].operands) if ends else old_results
        if (inputs, results) != (old_inputs, old_results):
            function.attributes["function_type"] = f"({', '.join(inputs)}) -> ({', '.join(results)})"
            for name, is_stale in (
                ("arg_attrs", inputs != old_inputs),
                ("res_attrs", results != old_results),
            ):
                if is_stale:
                    function.attributes.pop(name, None)


def _may_write(op: Op) -> bool:
    """An op inside it that gives nothing must be there for its effect."""
    inside = [inner for inner in op.walk() if inner is not op]
    takes_buffer = op.name.endswith("call") and any(value.type.startswith("memref") for value in op.operands)
    return takes_buffer or any(
        not inner.results and not inner.regions and not is_terminator(inner) for inner in inside
    )
