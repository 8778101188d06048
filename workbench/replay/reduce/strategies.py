"""Which edits to try on a draft, and in which order: the boldest first."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from workbench.execute.signature import functions
from workbench.ir.attributes import symbol_path
from workbench.ir.tree import Op, OpTree
from workbench.replay.reduce import edits, sizes
from workbench.replay.reduce.draft import INTEGER, Draft, bounds_of
from workbench.replay.reduce.surgery import Surgery, is_function, is_terminator, referenced_symbols
from workbench.replay.reduce.values import Values

#: Makes a draft from a draft and its run-time values, or raises Impossible.
Edit = Callable[[Draft, Values], Draft]
Strategy = Callable[[Draft], list[Edit]]
_Operation = Callable[[Surgery], Draft]

#: So many values are tried in the place of an op's result.
_STAND_INS = 2


def strategies(draft: Draft) -> list[tuple[str, Strategy]]:
    """One round, each with its name for the progress line."""
    if draft.tree is None:
        return [("lines", partial(_lines, count)) for count in _halvings(draft.size[0])]
    longest = max((len(b.ops) for op in draft.tree.ops for r in op.regions for b in r.blocks), default=0)
    found: list[tuple[str, Callable[[OpTree, Draft], Iterator[_Operation]]]] = [
        ("op at fault", _blamed),
        ("functions", _callees),
        *(("functions", partial(_symbols, count)) for count in _halvings(len(draft.tree.root.children()))),
        ("results", _results),
        *(("ops", partial(_runs, count)) for count in _halvings(longest)),
        ("results", _results),
        ("control flow", _control_flow),
        ("values", _values),
        ("arguments", _arguments),
        ("shapes", _shapes),
        ("loops", _bounds),
        ("attributes", _attributes),
    ]
    return [(name, partial(_on_tree, operations)) for name, operations in found]


def _on_tree(operations: Callable[[OpTree, Draft], Iterator[_Operation]], draft: Draft) -> list[Edit]:
    def edit(operation: _Operation, draft: Draft, values: Values) -> Draft:
        return operation(Surgery(draft, values))

    return [partial(edit, operation) for operation in operations(draft.tree, draft)] if draft.tree else []


def _halvings(length: int) -> list[int]:
    return [1 << power for power in reversed(range(max(1, (length - 1).bit_length())))]


def _from_the_end(ids: list[int], count: int) -> Iterator[list[int]]:
    """Later ops go first: they are the users of the earlier ones."""
    return (ids[max(0, end - count) : end] for end in range(len(ids), 0, -count))


def _blamed(_: OpTree, draft: Draft) -> Iterator[_Operation]:
    """Most faults need only the op or the loop nest that the finding names, and one edit gets there."""
    for ids in dict.fromkeys([draft.blamed[:1], draft.blamed]) if draft.blamed else ():
        yield partial(edits.keep_only, ids=ids)


def _callees(tree: OpTree, draft: Draft) -> Iterator[_Operation]:
    defined, tried = functions(tree), set()
    for op in tree.ops if draft.entry else ():
        callee = defined.get("".join(symbol_path(op.attributes.get("callee", ""))))
        if callee and callee not in tried and is_function(callee):
            tried.add(callee)
            yield partial(edits.enter_callee, call=op.id, callee=callee.id)


def _symbols(count: int, tree: OpTree, draft: Draft) -> Iterator[_Operation]:
    needed = (
        referenced_symbols(tree.ops) | draft.called | ({draft.entry} if draft.inputs is not None else set())
    )
    for module in (op for op in tree.ops if op.name.endswith("module") or op is tree.root):
        loose = [op.id for op in module.children() if op.symbol not in needed and not is_terminator(op)]
        for ids in _from_the_end(loose, count):
            yield partial(edits.cut_out, ids=ids, observe=False)


def _results(tree: OpTree, _: Draft) -> Iterator[_Operation]:
    for function in filter(is_function, tree.ops):
        positions = list(range(len(function.regions[0].blocks[-1].ops[-1].operands)))
        for count in _halvings(len(positions)):
            for chosen in _from_the_end(positions, count):
                yield partial(edits.drop_results, id_=function.id, positions=chosen)


def _runs(count: int, tree: OpTree, draft: Draft) -> Iterator[_Operation]:
    """Runs of ops in each block. An op without operands goes only by itself, or with its last user."""
    for parent in (
        op for op in tree.ops[1:] if op.name not in draft.sealed and not op.name.endswith("module")
    ):
        for block in (block for region in parent.regions for block in region.blocks):
            ops = [op for op in block.ops if not is_terminator(op)]
            ids = [op.id for op in ops if count == 1 or not _is_leaf(op) or not _is_used(op, tree)]
            for chosen in _from_the_end(ids, count) if 2 * len(ids) > count else ():
                yield partial(edits.cut_out, ids=chosen, observe=True)
                if count == 1:
                    yield partial(edits.cut_out, ids=chosen, observe=False)
                    yield partial(edits.cut_out, ids=chosen, observe=False, sweep=False)


def _is_leaf(op: Op) -> bool:
    return bool(op.results) and not op.operands and not op.regions


def _is_used(op: Op, tree: OpTree) -> bool:
    return any(value in tree.users for value in op.results)


def _control_flow(tree: OpTree, draft: Draft) -> Iterator[_Operation]:
    for op in tree.ops[1:]:
        if op.name.endswith(".cond_br") and op.attributes.get("operandSegmentSizes", "").count(",") == 2:
            yield from (partial(edits.take_branch, id_=op.id, side=side) for side in (0, 1))
        elif len(op.successors) == 1:
            yield partial(edits.merge_block, id_=op.id)
        elif "function_type" not in op.attributes and op.name not in draft.sealed:
            single = [index for index, region in enumerate(op.regions) if len(region.blocks) == 1]
            yield from (partial(edits.unwrap, id_=op.id, region=index) for index in single)


def _values(tree: OpTree, draft: Draft) -> Iterator[_Operation]:
    for op in reversed(draft.open_ops):
        if _is_used(op, tree):
            yield from (partial(edits.bypass, id_=op.id, choice=choice) for choice in range(_STAND_INS))
            if not _is_leaf(op):
                yield partial(edits.make_constant, id_=op.id)


def _arguments(tree: OpTree, _: Draft) -> Iterator[_Operation]:
    return (partial(edits.drop_unused_arguments, id_=op.id) for op in tree.ops if is_function(op))


def _shapes(tree: OpTree, _: Draft) -> Iterator[_Operation]:
    for op in tree.ops:
        heavy = [name for name, text in op.attributes.items() if sizes.holds_data(text) and "value" in name]
        yield from (partial(sizes.make_splat, id_=op.id, name=name) for name in heavy)
    for old in sizes.dimensions(tree):
        for new in sizes.smaller(old):
            yield from (partial(sizes.resize, old=old, new=new, numbers_too=too) for too in (True, False))


def _bounds(tree: OpTree, _: Draft) -> Iterator[_Operation]:
    for op in tree.ops:
        users = [user for value in op.results for user in tree.users.get(value, ())]
        for name in bounds_of(op) if op.regions or any(user.regions for user in users) else ():
            for old in sorted(set(map(int, INTEGER.findall(op.attributes[name])))):
                for new in sizes.smaller(old):
                    yield partial(sizes.lower_bound, id_=op.id, name=name, old=old, new=new)


def _attributes(tree: OpTree, _: Draft) -> Iterator[_Operation]:
    for op in tree.ops:
        loose = [
            name for name in op.attributes if name not in op.properties or name in ("arg_attrs", "res_attrs")
        ]
        yield from (partial(edits.drop_attribute, id_=op.id, name=name) for name in loose)


def _lines(count: int, draft: Draft) -> list[Edit]:
    """For text without an op tree. A line that opens a region takes all of it along."""
    lines = draft.text.splitlines(keepends=True)

    def without(start: int, draft: Draft, _: Values) -> Draft:
        end, depth = start, 0
        while end < len(lines) and (end < start + count or depth > 0):
            depth += lines[end].count("{") - lines[end].count("}")
            end += 1
        return replace(draft, text="".join(lines[:start] + lines[end:]))

    return [partial(without, start) for start in reversed(range(0, len(lines), count))]
