import numpy as np
import pytest

from workbench.localize.oracle.describe import describe
from workbench.localize.oracle.printed import compare_printed
from workbench.localize.oracle.tolerance import Fixed

RIGHT = np.random.default_rng(0).standard_normal((8, 8)).astype(np.float32)


def with_values(where, value):
    array = RIGHT.copy()
    array[where] = value
    return array


@pytest.mark.parametrize(
    ("actual", "words"),
    [
        (with_values(-1, 0), "8 of 64 elements of result 0 are wrong: only the last row; all are 0."),
        (with_values(np.s_[2:4, 4:8], np.nan), "one tile, rows 2 to 3 and columns 4 to 7; all NaN."),
        (with_values(np.s_[:, ::2], 3e32), "only one column in 2, from 0; all huge."),
        (RIGHT.T, "it is the right array transposed."),
        (np.roll(RIGHT, 1, axis=1), "it is the right array shifted by 1 column."),
        (RIGHT + 1, "each is off by 1."),
        (with_values((3, 4), 9), "1 of 64 elements of result 0 is wrong. At [3, 4] it has 9 where"),
    ],
)
def test_wrong_elements_are_described(actual, words):
    assert words in describe("result 0", RIGHT, actual, actual != RIGHT).description


@pytest.mark.parametrize(
    ("old", "new", "spacing", "differs"),
    [
        ("( 1.5, nan )", "( 1.50001, -nan )", 1e-7, False),
        ("( 1.5, 2 )", "( 1.51, 2 )", 1e-7, True),
        ("1000001", "1000002", 1e-7, True),
        ("9007199254740993", "9007199254740992", 0, True),
        ("inf", "-inf", 1e-7, True),
        ("1\n2\n", "1\n", 0, True),
        (
            "base@ = 0x1 offset = 0 strides = [4, 1] data = [1]",
            "base@ = 0x2 offset = 3 strides = [8, 1] data = [1]",
            0,
            False,
        ),
    ],
)
def test_printed_numbers(old, new, spacing, differs):
    assert bool(compare_printed(old, new, spacing, Fixed())) == differs


def test_two_values_get_the_digits_that_tell_them_apart():
    found = describe("result 0", np.array(4.04784712), np.array(4.04784738), np.array(True))
    assert "4.04784738 where 4.04784712 is right" in found.description
