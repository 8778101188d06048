import pytest

from workbench.suite.conditions import why_not


@pytest.mark.parametrize(
    ("line", "runs"),
    [
        ("REQUIRES: asserts", True),
        ("REQUIRES: asserts, cuda", False),
        ("REQUIRES: cuda || (asserts && !rocm)", True),
        ("REQUIRES: target={{x86.*}}", True),
        ("REQUIRES: target=x86", False),
        ("REQUIRES: asserts &&", False),
        ("REQUIRES: print(1)", False),
        ("UNSUPPORTED: system-windows", True),
        ("UNSUPPORTED: system-windows, asserts", False),
        ("XFAIL: *", False),
        ("XFAIL: target={{aarch64.*}}", True),
    ],
)
def test_conditions_are_read_as_lit_reads_them(line, runs):
    assert (why_not(f"// {line}\n", {"asserts", "target=x86_64-unknown-linux-gnu"}) is None) == runs
