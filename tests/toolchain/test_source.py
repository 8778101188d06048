import pytest

import workbench as wb
from tests.support import snapshot
from workbench.errors import WorkbenchError
from workbench.toolchain.inputs.source import to_source

MODULE = "func.func @f() {\n  return\n}\n"


@pytest.mark.parametrize(
    "data",
    [
        MODULE.replace("\n", "\r\n").encode(),
        MODULE.encode("utf-16"),
        MODULE.replace("func.func", "\x1b[1;32mfunc.func\x1b[0m").encode(),
        MODULE.encode("utf-8-sig"),
        f"See:\n```mlir\n{MODULE}```\n".encode(),
    ],
    ids=["crlf", "utf-16", "colour", "bom", "markdown"],
)
def test_a_file_is_read_as_editors_and_shells_write_it(tmp_path, data):
    (tmp_path / "é f.mlir").write_bytes(data)
    assert snapshot(tmp_path / "é f.mlir").text == snapshot(MODULE).text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \n", "is empty"),
        (b"PK\0\0", "neither MLIR text nor"),
        (b"ML\xefR\xff\xff", "Bytecode is tied to its version"),
    ],
)
def test_what_is_no_module_is_refused(data, message):
    with pytest.raises(WorkbenchError, match=message):
        snapshot(data)


def test_a_misspelt_path_gets_a_suggestion(tmp_path):
    (tmp_path / "model.mlir").write_text(MODULE)
    with pytest.raises(WorkbenchError, match=r"Did you mean 'model\.mlir'"):
        to_source(tmp_path / "modle.mlir")


def test_the_advice_on_an_unregistered_dialect_works():
    module = 'func.func @f() {\n  "acme.op"() : () -> ()\n  return\n}\n'
    with pytest.raises(WorkbenchError, match="-p '") as refusal:
        wb.triage(module, "cse", execute=False)
    pipeline = str(refusal.value).split("'")[-2]
    assert "acme.op" in wb.triage(module, pipeline, execute=False).stages[-1].text
