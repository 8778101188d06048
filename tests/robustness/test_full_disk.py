"""A file size limit stands for the full disk: the same writes fail, and it needs no mount."""

import resource
from contextlib import contextmanager

import pytest

import workbench as wb
from tests.robustness.material import LOWERING, MODULE, output_of, python, triage, weighty
from tests.support import program
from workbench.errors import WorkbenchError
from workbench.toolchain.choose import default_toolchain


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def case():
    """It also starts the fork server, which must not inherit the limit."""
    return wb.triage(MODULE, "cse")


def test_no_room_for_constants(case, temporary):
    with pytest.raises(WorkbenchError, match=r"Free some space, or set TMPDIR"), room_for(100):
        triage(weighty(), "cse")
    assert triage(weighty(), "cse").finding.verdict == "ok"


def test_no_room_for_the_dump_after_a_pass_is_not_the_fault_of_that_pass(temporary):
    module = "func.func @f(%a: i32, %m: memref<i32>) {\n affine.for %i = 0 to 200 {\n affine.store %a, %m[] : memref<i32>\n }\n return\n}"
    script = f"""
import resource
from workbench.errors import WorkbenchError
resource.setrlimit(resource.RLIMIT_FSIZE, (8192, resource.RLIM_INFINITY))
for pipeline in ("cse", "cse,func.func(affine-loop-unroll{{unroll-factor=200}})"):
    try:
        print(triage({module!r}, pipeline, opt={program("mlir-opt-22")!r}, execute=False).finding.verdict)
    except WorkbenchError as error:
        print(error)
"""
    small, large = output_of(python(script)).split("\n", 1)
    assert small == "ok" and "Free some space" in large
    assert not list(temporary.iterdir())


def test_a_temporary_folder_that_is_gone(case, temporary):
    temporary.rmdir()
    with pytest.raises(WorkbenchError, match="set TMPDIR"):
        triage(weighty(), "cse")


@pytest.mark.parametrize("write", ["save", "report"])
def test_no_room_for_a_file_keeps_the_old_one_and_the_case(case, tmp_path, write):
    path = tmp_path / ("out.zip" if write == "save" else "out.html")
    path.write_text("old")
    with pytest.raises(WorkbenchError, match="nothing there was changed"), room_for(1000):
        getattr(case, write)(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
    assert getattr(case, write)(path).stat().st_size > 1000


def test_no_room_in_the_cache_costs_only_time(case, tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path))
    monkeypatch.setenv("WORKBENCH_CACHE_MB", "10")
    default_toolchain()
    with room_for(40):
        assert triage(MODULE, LOWERING).finding.verdict == "ok"
    assert not list(tmp_path.iterdir())
    assert triage(MODULE, LOWERING).finding.verdict == "ok" and list(tmp_path.iterdir())
