"""Laws of the diff, on random modules that are made of very few kinds of op, so that most look alike."""

import random
import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.ir.constants import Constants
from workbench.ir.printer import print_tree
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Block, Op, Region, Value
from workbench.ir_diff import diff, normal_form, text_diff
from workbench.ir_diff.generic import from_generic
from workbench.ir_diff.sequences import align, heaviest_chain
from workbench.ir_diff.side import lines_of

seeds = st.integers(0, 1 << 32)
methods = pytest.mark.parametrize("method", ["structural", "tokens"])


def make(name, operands=(), results=0, **attributes):
    op = Op(name, operands=list(operands), attributes=attributes)
    op.results = [Value("", "i32", op, index) for index in range(results)]
    return op


def put(block, op, at=None):
    op.block = block
    block.ops.insert(len(block.ops) if at is None else at, op)
    return op


def add_block(op, arguments):
    block = Block(parent=op)
    block.arguments = [Value("", "i32", block, index) for index in range(arguments)]
    op.regions = op.regions or [Region()]
    op.regions[0].blocks.append(block)
    return block


def simple_op(rng, values):
    kind = rng.choice(["constant", "add", "add", "neg", "store", "pair"])
    if kind == "constant":
        return make("t.constant", results=1, value=str(rng.randrange(2)))
    operands = rng.choices(values[-6:], k=1 if kind == "neg" else 2)
    return make(f"t.{kind}", operands, {"store": 0, "pair": 2}.get(kind, 1))


def fill(rng, block, values, depth):
    values = values + block.arguments
    for _ in range(rng.randrange(1, 9)):
        if depth < 2 and rng.random() < 0.2:
            op = make("t.loop", rng.choices(values, k=1), 1)
            inner = add_block(op, 1)
            put(inner, make("t.yield", fill(rng, inner, values, depth + 1)[-1:]))
        else:
            op = simple_op(rng, values)
        values += put(block, op).results
    return values


def module(rng):
    root = make("builtin.module")
    top = add_block(root, 0)
    for number in range(rng.randrange(1, 3)):
        function = put(top, make("t.func", sym_name=f'"f{number}"'))
        blocks = [add_block(function, 2) for _ in range(rng.choice([1, 1, 3]))]
        for block in blocks:
            end = put(block, make("t.end", fill(rng, block, [], 0)[-1:]))
            end.successors = [rng.choice(blocks[1:])] if blocks[1:] else []
    return root


def visible(block, at):
    outer = block.parent
    around = visible(outer.block, outer.block.ops.index(outer)) if outer.name != "t.func" else []
    return around + block.arguments + [value for op in block.ops[:at] for value in op.results]


def edit(rng, root, kind):
    """Make one edit in place, if the chosen op allows it."""
    op = rng.choice([op for op in root.walk() if op.name not in ("builtin.module", "t.func")])
    block = op.block
    at = block.ops.index(op)
    users = [user for user in root.walk() if set(user.operands) & set(op.results)]
    last = op is block.ops[-1]
    if kind == "insert":
        put(block, simple_op(rng, visible(block, at)), at)
    elif kind == "remove" and not users and not last:
        block.ops.remove(op)
    elif kind == "attribute":
        op.attributes["value"] = "0" if op.attributes.get("value") == "1" else "1"
    elif kind == "operand" and op.operands:
        op.operands[rng.randrange(len(op.operands))] = rng.choice(visible(block, at))
    elif kind == "rename" and not op.regions:
        op.name = "u.other"
    elif kind == "move" and not last and not op.regions:
        places = [to for to in range(at) if set(op.operands) <= set(visible(block, to))]
        if places:
            block.ops.remove(op)
            put(block, op, rng.choice(places))
    elif kind == "wrap" and not users and not last:
        block.ops.remove(op)
        put(add_block(put(block, make("t.scope"), at), 0), op)


def view(text, method):
    plain = Snapshot(text, Constants())
    return from_generic(plain) if method == "structural" else plain


EDITS = {
    "insert": {"added"},
    "remove": {"removed"},
    "attribute": {"modified"},
    # Between look-alikes, another operand and another order can be the same edit.
    "operand": {"modified", "moved"},
    "move": {"moved", "modified"},
    "rename": {"replaced"},
    "wrap": {"added"},
}


@methods
@given(seeds)
@settings(max_examples=60)
def test_renaming_gives_an_empty_diff(method, seed):
    rng = random.Random(seed)
    text = print_tree(module(rng))
    names = {}
    renamed = re.sub(r"([%^])\w+", lambda m: names.setdefault(m[0], f"{m[1]}v{rng.getrandbits(40)}"), text)
    found = diff(view(text, method), view(renamed, method))
    assert (found.method, found.same, found.summary) == (method, True, "no change")
    assert not text_diff(view(text, method), view(renamed, method)).same


@methods
@pytest.mark.parametrize("kind", EDITS)
@given(seeds)
@settings(max_examples=60)
def test_one_edit_gives_that_edit_alone(method, kind, seed):
    rng = random.Random(seed)
    root = module(rng)
    before = print_tree(root)
    edit(rng, root, kind)
    after = print_tree(root)
    found = diff(view(before, method), view(after, method))
    assert len(found.changes) == (before != after)
    assert {change.kind for change in found.changes} <= EDITS[kind]
    if kind not in ("remove", "wrap"):
        assert (before != after) <= sum(found.marked_lines) <= 2 + 2 * (kind in ("move", "attribute"))


@pytest.mark.parametrize("method", ["structural", "tokens", "text"])
@given(seeds, st.integers(0, 12))
@settings(max_examples=150)
def test_a_diff_applied_to_its_left_side_gives_its_right_side(method, seed, edits):
    rng = random.Random(seed)
    root = module(rng)
    before = view(print_tree(root), method)
    for _ in range(edits):
        edit(rng, root, rng.choice(list(EDITS)))
    after = view(print_tree(root if edits else module(rng)), method)
    found = text_diff(before, after) if method == "text" else diff(before, after)
    assert found.apply(before) == normal_form(after, method)
    assert found.same == (normal_form(before, method) == normal_form(after, method))
    assert found.same == (found.marked_lines == (0, 0))
    for side, module_ in (("left", before), ("right", after)):
        numbers = [getattr(row, side) for row in found.rows if getattr(row, side)]
        assert numbers == list(range(1, len(lines_of(module_.text)) + 1))


pieces = st.sampled_from(
    ["%a", "%b:2", "%b#1", "^x", "^y", "{", "}", "\n", "\n", "\n", " = ", ":", "(", ")", '"', "t.op ", "#m", "// ", "loc(", "@f "]
)  # fmt: skip


@given(st.lists(pieces, max_size=40).map("".join), st.lists(pieces, max_size=40).map("".join))
@settings(max_examples=400)
def test_the_token_diff_takes_any_text(left, right):
    before, after = view(left, "tokens"), view(right, "tokens")
    assert diff(before, after).apply(before) == normal_form(after, "tokens")
    assert diff(before, before).same


@given(st.lists(st.integers(0, 3), max_size=200), st.lists(st.integers(0, 3), max_size=200))
def test_alignment_pairs_equal_items_in_order(left, right):
    pairs = align(left, right)
    assert all(left[i] == right[j] for i, j in pairs)
    assert all(a < c and b < d for (a, b), (c, d) in pairwise(pairs))
    assert bool(pairs) == bool(set(left) & set(right))


@given(st.permutations(range(12)), st.lists(st.integers(1, 9), min_size=12, max_size=12))
def test_the_chain_is_the_heaviest(order, weights):
    best = []
    for i in range(12):
        best.append(weights[i] + max((best[k] for k in range(i) if order[k] < order[i]), default=0))
    chain = heaviest_chain(list(enumerate(order)), weights)
    assert sum(weights[i] for i, _ in chain) == max(best)
    assert [j for _, j in chain] == sorted(j for _, j in chain)
