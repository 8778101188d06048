import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from workbench.views.arrays import ArrayPair
from workbench.views.wire import encode

DTYPES = ["?", "i1", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
SHAPES = array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)


@given(st.data(), SHAPES, st.sampled_from(DTYPES), st.sampled_from(DTYPES), st.integers(1, 20))
def test_any_pair_can_be_sent_and_its_block_holds_the_worst_element(data, shape, dtype, other, most):
    pair = ArrayPair("x", data.draw(arrays(dtype, shape)), data.draw(arrays(other, shape)))
    block = pair.block_around(
        pair.info["worst"][0]["index"] if pair.info["worst"] else [0] * len(shape), most
    )
    assert json.loads(encode([pair.info, block], len))[0]["shape"] == list(shape)
    assert np.prod(block["extent"]) <= most
    assert len(block["actual"]) == len(block["expected"]) == np.prod(block["extent"]) * (1 + block["complex"])
    for worst in pair.info["worst"][:1]:
        places = zip(worst["index"], block["origin"], block["extent"], strict=True)
        assert all(start <= at < start + length for at, start, length in places)


def test_nan_comes_first_and_equal_nans_do_not_differ():
    info = ArrayPair(
        "x", np.array([np.nan, 5, np.nan, 1, np.inf]), np.array([np.nan, 1, 1, 1.5, np.inf])
    ).info
    assert [(each["index"], each["difference"]) for each in info["worst"]] == [
        ((2,), "nan"),
        ((1,), "4"),
        ((3,), "0.5"),
    ]
    assert (info["low"], info["high"], info["spread"]) == (1, 1.5, 4)


def test_the_ends_of_int64_do_not_overflow():
    low, high = np.array([-(2**63)]), np.array([2**63 - 1])
    assert ArrayPair("x", low, high).info["spread"] == 2.0**64


def test_another_shape_is_said_and_not_compared():
    info = ArrayPair("x", np.zeros(3), np.zeros((2, 2))).info
    assert not info["compared"] and "2x2" in info["facts"]
