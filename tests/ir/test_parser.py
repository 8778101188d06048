import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import model_trace, snapshot
from workbench.ir.parser import parse_generic
from workbench.ir.printer import print_tree
from workbench.ir.scan import MAX_NESTING, ParseError, quote
from workbench.ir.tree import Block, Op, Region, Value

TYPES = st.sampled_from(
    [
        "i32",
        "index",
        "tensor<?x4xf32>",
        "(i1) -> i1",
        '!my.t<"a>b", [1]>',
        "memref<4xi8, strided<[?], offset: ?>>",
    ]
)
ATTRIBUTES = st.one_of(
    st.sampled_from(
        [
            "unit",
            "1 : i64",
            "[1, {a = 2}]",
            "affine_set<(d0) : (d0 - 1 >= 0, d0 == 0)>",
            "affine_map<(d0) -> (d0)>",
        ]
    ),
    st.text(max_size=8).map(quote),
    st.just(quote('} loc("x":1:2) // %0 = "a"(')),
)


@st.composite
def ops(draw, visible, depth):
    op = Op(
        draw(st.sampled_from(["a.b", "c.d.e"])),
        location=draw(st.sampled_from(["unknown", '"f":1:2', 'fused["a":1:1, "b"]'])),
    )
    op.operands = draw(st.lists(st.sampled_from(visible), max_size=3)) if visible else []
    op.attributes = draw(st.dictionaries(st.sampled_from(["a", "b.c", "odd name"]), ATTRIBUTES, max_size=3))
    op.properties = tuple(op.attributes)[: draw(st.integers(0, 2))]
    for _ in range(draw(st.integers(0, 2)) if depth else 0):
        blocks = [
            Block([Value("", type_) for type_ in draw(st.lists(TYPES, max_size=2))])
            for _ in range(draw(st.integers(0, 2)))
        ]
        inner = [*visible, *(value for block in blocks for value in block.arguments)]
        for block in blocks:
            for _ in range(draw(st.integers(0, 3))):
                block.ops.append(draw(ops(inner, depth - 1)))
                block.ops[-1].successors = (
                    draw(st.lists(st.sampled_from(blocks[1:]), max_size=2)) if blocks[1:] else []
                )
                inner = inner + block.ops[-1].results
        op.regions.append(Region(blocks))
    op.results = [Value("", type_) for type_ in draw(st.lists(TYPES, max_size=2))]
    return op


def module_text(op):
    return print_tree(Op("builtin.module", regions=[Region([Block(ops=[op])])]), locations=True)


@given(ops([], 2))
def test_a_printed_tree_parses_back_to_itself(op):
    text = module_text(op)
    tree = parse_generic(text)
    assert print_tree(tree.root, locations=True) == text
    assert [(o.name, o.attributes) for o in tree.ops[1:]] == [(o.name, o.attributes) for o in op.walk()]
    assert [o.id for o in tree.root.walk()] == list(range(len(tree.ops)))


@given(ops([], 2), st.data())
def test_damaged_text_parses_or_gives_a_parse_error(op, data):
    text = module_text(op)
    start = data.draw(st.integers(0, len(text)))
    damaged = (
        text[:start]
        + data.draw(st.text('"(){}<>[]%^#:,= \na', max_size=3))
        + text[start + data.draw(st.integers(0, 9)) :]
    )
    try:
        tree = parse_generic(damaged)
    except ParseError as error:
        assert "expected" in str(error) or "line" in str(error)
    else:
        assert tree.root.id == 0


def test_mlir_reads_our_print_of_real_stages_as_the_same_module():
    for stage in model_trace("mlp").stages[::10]:
        assert snapshot(stage.ir.constants.restore(print_tree(stage.ir.tree.root))).text == stage.ir.text


def test_a_use_before_its_definition_resolves():
    tree = parse_generic('"m"() ({\n"use"(%1#1) : (i8) -> ()\n%1:2 = "def"() : () -> (i1, i8)\n}) : () -> ()')
    assert tree.ops[1].operands[0] is tree.ops[2].results[1]


def test_aliases_are_expanded_even_when_defined_last():
    tree = parse_generic('#a = 1 : i8\n!t = i32\n%0 = "x"() {k = [#a]} : () -> !t loc(#l)\n#l = loc("f":3:4)')
    op = tree.ops[1]
    assert (op.attributes, op.results[0].type, op.location) == ({"k": "[1 : i8]"}, "i32", '"f":3:4')


def test_deep_nesting_is_refused():
    with pytest.raises(ParseError, match=f"limit of {MAX_NESTING}"):
        parse_generic('"a"() ({' * 5000)


def test_aliases_that_explode_are_refused():
    text = "#a0 = [1, 1]\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(60))
    with pytest.raises(ParseError, match="aliases expand past"):
        parse_generic(text)
