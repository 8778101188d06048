import pytest

import workbench as wb

MODULE = "func.func private @f(%a: i32) -> i32 {\n  return %a : i32\n}\n"


@pytest.mark.parametrize("anchor", ["func.fun", "fnc.func", "func.funcs"])
def test_a_misspelt_anchor_is_refused(anchor):
    with pytest.raises(wb.WorkbenchError, match=r"Did you mean 'func\.func'\?"):
        wb.triage(MODULE, f"builtin.module({anchor}(cse))", execute=False)


def test_only_an_anchor_that_matches_nothing_is_noted():
    pipeline = "builtin.module(gpu.module(cse),func.func(cse),convert-func-to-llvm,llvm.func(cse))"
    notes = wb.triage(MODULE, pipeline, execute=False).json()["notes"]
    assert [note["text"] for note in notes if note["topic"] == "anchor"] == [
        "There was no gpu.module, so these ran on nothing: 1 (cse)."
    ]
