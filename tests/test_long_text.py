from hypothesis import given
from hypothesis import strategies as st

from workbench.long_text import find

PIECES = st.sampled_from(["R", "RU", "RUN:", "N:", "0" * 4090, "0" * 4093, "0"])


@given(st.lists(PIECES, max_size=12).map("".join), st.integers(0, 5000))
def test_it_finds_what_str_find_does(text, start):
    assert find(text, "RUN:", start) == text.find("RUN:", start)
