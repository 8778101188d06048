"""The demos, and with them the words of the findings."""

import workbench as wb


def test_transpose():
    case = wb.demo("transpose")
    finding = case.finding
    assert finding.summary == (
        "Pass 5, planted_tile_batch_matmul, made invalid IR: 'linalg.transpose' op dim(result, 0) = 4 "
        "doesn't match dim(input, permutation[0]) = 64."
    )
    op, origin = finding.places
    assert (op.ref.stage, op.name, str(op.source)) == (5, "linalg.transpose", "transpose.mlir:5")
    assert (origin.role, origin.name, origin.ref.stage < 5) == ("came from", "linalg.transpose", True)
    assert "64x16x64 was expected" in repr(case)
    assert "4x16x16 found" in repr(case)


def test_garbage():
    finding = wb.demo("garbage").finding
    assert (finding.verdict, finding.culprit.name) == ("memory", "planted_drop_dead_fills")
    assert [(place.role, place.name) for place in finding.places] == [
        ("op", "linalg.matmul"),
        ("allocation", "memref.alloc"),
        ("removed", "linalg.fill"),
    ]
    assert "uninitialised accumulator" in finding.evidence[0]
    assert any(line.endswith("so this is not a matter of precision.") for line in finding.evidence)


def test_promotion():
    finding = wb.demo("promotion").finding
    assert (
        finding.summary
        == "Pass 4, planted_sink_extensions, lost precision: arith.addf now accumulates in bf16."
    )
    assert any("this is a matter of precision, and not of memory" in line for line in finding.evidence)


def test_double_free():
    finding = wb.demo("double-free").finding
    assert (finding.verdict, finding.culprit.name) == ("memory", "planted_free_temporaries")
    assert [place.role for place in finding.places] == ["op", "allocation", "free"]
