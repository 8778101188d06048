import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.ir.affine import Binary, Dimension, Symbol, affine_map, evaluate, integer_set, linear
from workbench.ir.scan import ParseError

leaves = st.sampled_from([Dimension(0), Dimension(1), Symbol(0)]) | st.integers(-9, 9)
expressions = st.recursive(
    leaves,
    lambda inner: (
        st.builds(Binary, st.sampled_from(["+", "*"]), inner, inner)
        | st.builds(Binary, st.sampled_from(["floordiv", "ceildiv", "mod"]), inner, st.integers(1, 9))
    ),
)
points = st.tuples(*[st.integers(-50, 50)] * 3)


def test_precedence_and_rounding_are_those_of_mlir():
    parsed = affine_map(
        "affine_map<(i, j)[n] -> (i - j - n, -i floordiv 2, i ceildiv 2, -i mod 4, i + j * 2 mod 3, 0x10)>"
    )
    assert (parsed.dimensions, parsed.symbols, parsed(5, 2, 1)) == (2, 1, [2, -3, 3, 3, 6, 16])


def test_constraints_compare_with_zero():
    parsed = integer_set("affine_set<(d0)[s0] : (d0 - s0 >= 0, d0 == 3, d0 <= 9)>")
    assert [(evaluate(it.expression, [5], [1]), it.equality) for it in parsed.constraints] == [
        (4, False),
        (2, True),
        (4, False),
    ]


@given(expressions, points)
def test_a_printed_expression_means_the_same(expression, point):
    assert affine_map(f"affine_map<(d0, d1)[s0] -> ({expression})>")(*point) == [
        evaluate(expression, point, point[2:])
    ]


@given(expressions, points)
def test_the_linear_form_means_the_same(expression, point):
    if form := linear(expression):
        terms = [factor * evaluate(term, point, point[2:]) for term, factor in form[0].items()]
        assert sum(terms) + form[1] == evaluate(expression, point, point[2:])


@pytest.mark.parametrize(
    "body", ["(d1)>", "(d0 +)>", "(d0", "(d0)> x", "(" * 5000, "(" + "-" * 5000, "(" + "d0 + " * 5000 + "1)>"]
)
def test_bad_text_is_refused(body):
    with pytest.raises(ParseError):
        affine_map(f"affine_map<(d0) -> {body}")


@given(st.lists(st.sampled_from(["d0", "(", ")", "-", "+", "mod", "3", "0x", "²", ",", ">"]), max_size=9))
def test_any_text_parses_or_is_refused(tokens):
    with contextlib.suppress(ParseError):
        assert affine_map(f"affine_map<(d0) -> ({' '.join(tokens)})>").dimensions == 1
