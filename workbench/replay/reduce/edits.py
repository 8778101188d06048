"""The ways to take ops and values out of a module. Each takes op ids, and gives the edited draft."""

from collections.abc import Sequence

from workbench.execute.signature import port_of
from workbench.ir.attributes import integers
from workbench.ir.tree import Block, Op, Value
from workbench.replay.reduce.draft import Draft
from workbench.replay.reduce.surgery import Impossible, Surgery, function_of, is_free, is_function
from workbench.replay.reduce.values import made_up


def cut_out(surgery: Surgery, ids: Sequence[int], *, observe: bool, sweep: bool = True) -> Draft:
    """Remove ops of one block. What they gave becomes arguments; with `observe`, what they took becomes results."""
    ops = [surgery.ops[id_] for id_ in ids]
    block, function = ops[0].block, function_of(ops[0])
    taken = [value for op in ops for inner in op.walk() for value in inner.operands]
    surgery.erase(ops)
    uses, arguments = surgery.uses(), {}
    for value in (value for op in ops for value in op.results if value in uses):
        # An argument is not the function's to free, and to hand it back shows nothing.
        surgery.erase(user for user, _ in uses[value] if is_free(user))
        others = [use for use in uses[value] if not is_free(use[0])]
        only_returned = all(user.parent is function and user.name.endswith("return") for user, _ in others)
        if others and function and only_returned and len(ends := surgery.returns(function)) == 1:
            ends[0].operands = [operand for operand in ends[0].operands if operand is not value]
        elif others:
            arguments[value] = surgery.new_argument(function, value.type, surgery.seen(value, others))
    surgery.substitute(arguments)
    if observe and block and function and block.parent is function:
        _observe(surgery, block, taken)
    return surgery.finish(sweep=sweep)


def keep_only(surgery: Surgery, ids: Sequence[int]) -> Draft:
    """Cut a function down to the run of its ops that holds these. What they take becomes arguments."""
    function = function_of(surgery.ops[ids[0]])
    if function is None or len(function.regions[0].blocks) != 1:
        raise Impossible
    block = function.regions[0].blocks[0]
    wanted = {op for id_ in ids for op in (surgery.ops[id_], *surgery.ops[id_].ancestors())}
    body, ends = block.ops[:-1], surgery.returns(function)
    positions = [index for index, op in enumerate(body) if op in wanted]
    if not positions or not ends:
        raise Impossible
    kept = body[positions[0] : positions[-1] + 1]
    # A constant stays one: the pass may look at it.
    gone = [op for op in body[: positions[0]] if not _is_plain_value(op)] + body[positions[-1] + 1 :]
    surgery.erase(gone)
    ends[0].operands = []
    uses = surgery.uses()
    arguments = {}
    for value in (value for op in gone for value in op.results if value in uses):
        surgery.erase(user for user, _ in uses[value] if is_free(user))
        if others := [use for use in uses[value] if not is_free(use[0])]:
            arguments[value] = surgery.new_argument(function, value.type, surgery.seen(value, others))
    surgery.substitute(arguments)
    for value in (value for op in kept for value in op.results):
        users = [user for user, _ in uses.get(value, ())]
        is_live_buffer = (
            isinstance(value.owner, Op)
            and value.owner.name.endswith(".alloc")
            and not any(map(is_free, users))
        )
        if (not users or is_live_buffer) and (surgery.draft.inputs is None or port_of(value.type)):
            ends[0].operands.append(value)
    return surgery.finish()


def _is_plain_value(op: Op) -> bool:
    return len(op.results) == 1 and not (op.operands or op.regions or op.results[0].type.startswith("memref"))


def _observe(surgery: Surgery, block: Block, values: Sequence[Value]) -> None:
    assert block.parent
    if surgery.returns(block.parent) != block.ops[-1:]:
        return
    uses, kept, end = surgery.uses(), set(block.ops), block.ops[-1]
    for value in dict.fromkeys(values):
        op, users = value.owner, [user for user, _ in uses.get(value, ())]
        if not isinstance(op, Op) or op not in kept or value in end.operands:
            continue
        if surgery.draft.inputs is not None and not port_of(value.type):
            continue
        if value.type.startswith("memref"):
            if op.name.endswith(".alloc") and not all(map(is_free, users)):
                surgery.erase(filter(is_free, users))
                end.operands.append(value)
        elif not users and (op.operands or op.regions):
            end.operands.append(value)


def bypass(surgery: Surgery, id_: int, choice: int) -> Draft:
    """Remove an op, and use for each result an operand of its type, or else an earlier value of that type."""
    op, uses = surgery.ops[id_], surgery.uses()
    new = {}
    for result in (result for result in op.results if result in uses):
        fitting = [
            value for value in dict.fromkeys([*op.operands, *_in_scope(op)]) if value.type == result.type
        ]
        if choice >= len(fitting):
            raise Impossible
        new[result] = fitting[choice]
    surgery.erase([op])
    surgery.substitute(new)
    return surgery.finish()


def _in_scope(op: Op) -> list[Value]:
    """The nearest first."""
    found: list[Value] = []
    for inner in (op, *op.ancestors()):
        if not inner.block or is_function(inner):
            break
        earlier = inner.block.ops[: inner.block.ops.index(inner)]
        found += [*(value for other in reversed(earlier) for value in other.results), *inner.block.arguments]
    return found


def make_constant(surgery: Surgery, id_: int) -> Draft:
    """Put the values that an op gave in its place."""
    op, uses = surgery.ops[id_], surgery.uses()
    new = {r: surgery.new_constant(op, r.type, surgery.seen(r, uses[r])) for r in op.results if r in uses}
    surgery.erase([op])
    surgery.substitute(new)
    return surgery.finish()


def unwrap(surgery: Surgery, id_: int, region: int) -> Draft:
    """Put one trip of a loop, or one branch of a condition, in the place of the whole."""
    op, uses = surgery.ops[id_], surgery.uses()
    body, outer = op.regions[region].blocks[0], op.block
    if not outer or not body.ops:
        raise Impossible
    *inner, end = body.ops
    given = end.operands[len(end.operands) - len(op.results) :]
    if [value.type for value in given] != [value.type for value in op.results]:
        raise Impossible
    # The values that a loop carries are its last operands, and the last arguments of its body.
    carried = zip(body.arguments[::-1][: len(op.results)], op.operands[::-1], strict=False)
    new = {argument: start for argument, start in carried if argument.type == start.type}
    for argument in body.arguments:
        if argument in uses and argument not in new:
            new[argument] = surgery.new_argument(
                function_of(op), argument.type, surgery.seen(argument, uses[argument])
            )
    new |= {result: new.get(value, value) for result, value in zip(op.results, given, strict=True)}
    position = outer.ops.index(op)
    outer.ops[position : position + 1] = inner
    for moved in inner:
        moved.block = outer
    surgery.substitute(new)
    return surgery.finish()


def drop_results(surgery: Surgery, id_: int, positions: Sequence[int]) -> Draft:
    for end in surgery.returns(surgery.ops[id_]):
        end.operands = [value for index, value in enumerate(end.operands) if index not in positions]
    return surgery.finish()


def drop_unused_arguments(surgery: Surgery, id_: int) -> Draft:
    function, uses = surgery.ops[id_], surgery.uses()
    surgery.returns(function)
    block = function.regions[0].blocks[0]
    block.arguments = [argument for argument in block.arguments if argument in uses]
    return surgery.finish()


def drop_attribute(surgery: Surgery, id_: int, name: str) -> Draft:
    del surgery.ops[id_].attributes[name]
    return surgery.finish()


def enter_callee(surgery: Surgery, call: int, callee: int) -> Draft:
    """Make a function the entry, with the arguments of one call of it, and drop the old entry."""
    function, old = surgery.ops[callee], surgery.entry
    if old is None or function is old:
        raise Impossible
    for index, argument in enumerate(function.regions[0].blocks[0].arguments):
        port, seen = port_of(argument.type), surgery.values.operands.get((call, index))
        if port is None:
            raise Impossible
        surgery.inputs[argument] = made_up(port) if seen is None else seen
    function.attributes.pop("sym_visibility", None)
    surgery.erase([old])
    surgery.entry = function
    return surgery.finish()


def take_branch(surgery: Surgery, id_: int, side: int) -> Draft:
    """Make a conditional branch go one way, and drop the blocks that nothing reaches then."""
    op = surgery.ops[id_]
    conditions, first, _ = integers(op.attributes["operandSegmentSizes"])
    passed = op.operands[conditions:]
    op.operands = passed[first:] if side else passed[:first]
    op.name, op.successors, op.attributes = f"{op.dialect}.br", [op.successors[side]], {}
    assert op.parent
    region = next(region for region in op.parent.regions if op.block in region.blocks)
    reached = region.blocks[:1]
    for block in reached:
        reached += [after for after in dict.fromkeys(block.ops[-1].successors) if after not in reached]
    region.blocks = [block for block in region.blocks if block in reached]
    return surgery.finish()


def merge_block(surgery: Surgery, id_: int) -> Draft:
    """Put a block in the place of the only branch to it."""
    branch = surgery.ops[id_]
    block, after = branch.block, branch.successors[0]
    assert block and block.parent
    region = next(region for region in block.parent.regions if block in region.blocks)
    if after is block or sum(other.ops[-1].successors.count(after) for other in region.blocks) != 1:
        raise Impossible
    block.ops[-1:] = after.ops
    for op in after.ops:
        op.block = block
    region.blocks.remove(after)
    surgery.substitute(dict(zip(after.arguments, branch.operands, strict=False)))
    return surgery.finish()
