"""Marked weights and inputs go down every route to a report, and none arrives."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import workbench as wb
from tests.replay.material import members, swap_subtractions
from tests.support import program
from tests.views.unpacking import contents

# No figure of ours, such as a time, a count or an error, can be one of these.
WEIGHTS = np.arange(200, dtype=np.float32) * 2 + 91001.25
INPUT = np.arange(200, dtype=np.float32) * 2 + 77001.75
CODES = np.arange(200, dtype=np.int32) * 2 + 5550001
MARKED = np.concatenate([WEIGHTS, INPUT, CODES], dtype=np.float64)


def listed(array, between=", "):
    return between.join(map(str, array.tolist()))


def leaks(path):
    """The marked numbers in a report, however they are written."""
    text, arrays = contents(path)
    written = re.findall(r"(?<![\d.])\d+(?:\.\d+)?(?:[eE][-+]?\d+)?", text)
    digits = (text + arrays.decode(errors="replace")).lower()
    arrays += re.sub(rb"\\+([0-9A-F]{2})", lambda byte: bytes.fromhex(byte[1].decode()), text.encode())
    found = [n for n in written if np.isclose(float(n), MARKED, rtol=0, atol=0.051).any()]
    for element in (*WEIGHTS, *INPUT, *CODES):
        for raw in (element.tobytes(), element.tobytes()[::-1], np.float64(element).tobytes()):
            found += [element] * (raw in arrays or raw.hex() in digits)
    return found


def assert_private(case, folder):
    """Also after a round trip through a bundle."""
    for number, each in enumerate((case, wb.load(case.save(folder / "bug.zip")))):
        for suffix in ("html", "md"):
            assert leaks(each.report(folder / f"{number}.{suffix}")) == []


def function(body, result="tensor<200xf32>", argument="tensor<200xf32>"):
    return f"func.func @main(%x: {argument}) -> {result} {{\n{body}\n  return %y : {result}\n}}\n"


HEX = f'dense<"0x{WEIGHTS.tobytes().hex()}">'
SUBTRACT = "%w = arith.constant {} : tensor<200xf32>\n%y = arith.subf %x, %w {} : tensor<200xf32>"
RESOURCE = f'{{-# dialect_resources: {{ builtin: {{ w: "0x04000000{WEIGHTS.tobytes().hex()}" }} }} #-}}'
ROWS = f"dense<[{listed(WEIGHTS, ', // next' + chr(10))}]>"


def chatter(module):

    import numpy as np

    weights = module.body.operations[0].regions[0].blocks[0].operations[0]
    for index, value in enumerate(np.array(weights.attributes["value"])):
        print(f"w[{index}] is {value} = {value.tobytes().hex()}", file=sys.stderr)


def complain(module):
    raise ValueError(f"I cannot fold {module.body.operations[0].regions[0].blocks[0].operations[0]}")


def picks(kind, array):
    """Folding makes a scalar and a short vector of the weights."""
    return f"""func.func @main() -> ({kind}, vector<2x{kind}>) {{
      %w = arith.constant dense<[{listed(array)}]> : vector<200x{kind}>
      %a = vector.extract %w[7] : {kind} from vector<200x{kind}>
      %b = vector.shuffle %w, %w [8, 9] : vector<200x{kind}>, vector<200x{kind}>
      return %a, %b : {kind}, vector<2x{kind}> }}"""


ATTRIBUTES = (
    f"{{a = array<f32: {listed(WEIGHTS)}>, b = [{listed(WEIGHTS)}], c = array<i32: {listed(CODES)}>}}"
)
ESCAPES = "".join(f"\\{byte:02X}" for byte in WEIGHTS.tobytes())
PRINTS = """%c = arith.constant 3 : index
    %e = tensor.extract %x[%c] : tensor<200xf32>
    %zero = arith.constant 0.0 : f32
    %y = arith.subf %e, %zero : f32
    %p = arith.addf %e, %zero : f32
    vector.print %p : f32"""
LOOKS_UP = """%c = arith.constant 3 : index
    %e = tensor.extract %x[%c] : tensor<200xi32>
    %i = arith.index_cast %e : i32 to index
    %y = tensor.extract %x[%i] : tensor<200xi32>"""
ROUTES = {
    "print-ir": (function(SUBTRACT.format(HEX, "")), "print-ir,cse", None, "ok"),
    "resource": (function(SUBTRACT.format("dense_resource<w>", "")) + RESOURCE, "print-ir", None, "ok"),
    "a pass prints": (function(SUBTRACT.format(HEX, "")), [chatter], None, "ok"),
    "a pass fails": (function(SUBTRACT.format(HEX, "")), [complain], None, "pass-failure"),
    "invalid": (function(SUBTRACT.format(ROWS, "")).replace("return %y : tensor<200xf32>", "return"), "cse", None, "input-fault"),
    "attributes": (function(f"%y = arith.subf %x, %x {ATTRIBUTES} : tensor<200xf32>"), "print-ir", [INPUT], None),
    "string": (f'llvm.mlir.global constant @w("{ESCAPES}")\n' + function("%y = arith.negf %x : tensor<200xf32>"), "cse", None, "ok"),
    "folded floats": (picks("f32", WEIGHTS), "canonicalize,print-ir", None, "ok"),
    "folded integers": (picks("i32", CODES), "canonicalize,convert-to-llvm", None, "ok"),
    "outputs copy weights": (function(SUBTRACT.format(HEX, "")), [swap_subtractions], [0 * INPUT], "miscompile"),
    "outputs copy inputs": (function(SUBTRACT.format("dense<0.0>", "")), [swap_subtractions], [INPUT], "miscompile"),
    "printed": (function(PRINTS, "f32"), [swap_subtractions], [INPUT], "miscompile"),
    "fault": (function(LOOKS_UP, "i32", "tensor<200xi32>"), "cse", [CODES], "input-fault"),
}  # fmt: skip


@pytest.mark.parametrize("route", ROUTES)
def test_no_marked_number_reaches_a_report(route, tmp_path):
    module, pipeline, inputs, verdict = ROUTES[route]
    case = wb.triage(module, pipeline, inputs=inputs)
    assert case.finding.verdict == verdict or not verdict
    assert leaks(case.report(tmp_path / "all.html", include_data=True))
    assert_private(case, tmp_path)


def test_a_padded_input_stays_out(tmp_path):
    body = """%zero = arith.constant 0.0 : f32
    %y = tensor.pad %x low[1] high[1] { ^bb0(%i: index): tensor.yield %zero : f32 } : tensor<200xf32> to tensor<202xf32>"""
    assert_private(wb.triage(function(body, "tensor<202xf32>"), "cse", inputs=[INPUT]), tmp_path)


def test_a_comparison_holds_none_either(tmp_path):
    variants = {"plain": "cse", "wrong": [swap_subtractions], "folded": "canonicalize"}
    compared = wb.compare(function(SUBTRACT.format(HEX, "")), variants, inputs=[0 * INPUT], repeats=1)
    assert compared["wrong"].state == "wrong"
    assert leaks(compared.report(tmp_path / "c.html")) == leaks(compared.report(tmp_path / "c.md")) == []


def test_errors_positions_and_small_constants_stay(tmp_path):
    module = function(SUBTRACT.format("dense<2.5>", ""))
    inputs = [np.where(np.arange(200) == 7, INPUT, np.float32(2.5))]
    case = wb.triage(module, [swap_subtractions], inputs=inputs)
    assert "1 of 200 elements of result 0 is wrong. The worst is at \\[7\\]" in case.markdown()
    assert "dense<2.500000e+00>" in case.markdown()
    assert "77013.25" in case.markdown(include_data=True)
    errors = np.where(np.arange(200) == 7, 1e5, 0).astype(np.float32)
    assert errors.tobytes() in contents(case.report(tmp_path / "bug.html"))[1]


def test_a_run_that_saw_nothing_private_shows_its_values(tmp_path):
    case = wb.triage(function(SUBTRACT.format("dense<2.5>", "")), [swap_subtractions])
    assert case.stages[1].run()[0].tobytes() in contents(case.report(tmp_path / "bug.html"))[1]


def test_a_bundle_names_no_folder_and_still_replays(tmp_path, monkeypatch):
    home = tmp_path / "alice"
    home.mkdir()
    (home / "my-opt").symlink_to(shutil.which(program("mlir-opt-22")))
    monkeypatch.setenv("HOME", str(home))
    body = f'%y = arith.subf %x, %x : tensor<200xf32> loc("{home}/model.py":3:1)'
    (tmp_path / "m.mlir").write_text(f"// From {tmp_path}/export.py\n" + function(body))
    case = wb.triage(tmp_path / "m.mlir", "cse,print-ir", opt=home / "my-opt", execute=False)
    held = b"".join(members(case.save(tmp_path / "bug.zip")).values()).decode()
    assert str(tmp_path) not in held and "alice" not in held and "~/model.py" in held
    replay = wb.load(tmp_path / "bug.zip").replay(trust=True)
    assert (replay.outcome, replay.first_difference) == ("reproduced", None)
    assert replay.case.triage.job.toolchain.opt == str(home / "my-opt")


def test_a_bundle_of_bytecode_names_a_folder_only_where_the_program_does(tmp_path):
    body = """%y = arith.subf %x, %x {a.file = "/home/bob/table.bin"} : tensor<200xf32>
      loc(callsite("/home/alice/caf\\C3\\A9.py":3:1 at "/home/bob/table.bin":1:1))"""
    command = [program("mlir-opt-22"), "--emit-bytecode"]
    (tmp_path / "m.mlirbc").write_bytes(subprocess.check_output(command, input=function(body).encode()))
    case = wb.triage(tmp_path / "m.mlirbc", "cse", opt=command[0], execute=False)
    held = members(case.save(tmp_path / "bug.zip"))
    assert b"alice" not in b"".join(held.values())
    assert "~/café.py".encode() in held["input.mlirbc"] and b"/home/bob/table.bin" in held["input.mlirbc"]
    replay = wb.load(tmp_path / "bug.zip").replay(trust=True)
    assert (replay.outcome, replay.first_difference) == ("reproduced", None)


def test_a_lost_term_is_not_given_away_as_an_offset(tmp_path):
    module = """func.func @main(%x: tensor<8xf32>, %b: tensor<8xf32>) -> tensor<8xf32> {
      %y = arith.addf %x, %b : tensor<8xf32>
      return %y : tensor<8xf32> }"""
    x = np.arange(8, dtype=np.float32)
    case = wb.triage(module, "cse", inputs=[x, np.full(8, 424242, np.float32)], expect=[x])
    assert "off by 424242" in case.markdown(include_data=True)
    assert "off by one amount" in case.markdown() and "424242" not in case.markdown()


@pytest.mark.parametrize("status", [1, 124])
def test_the_words_of_a_runtime_do_not_give_away_inputs(status, tmp_path):
    (tmp_path / "run.py").write_text(
        "import sys, numpy\n"
        f"print('bad token', *numpy.load(sys.argv[2])['arr_0'][:5].astype(int), file=sys.stderr)\nsys.exit({status})"
    )
    run = [sys.executable, tmp_path / "run.py", "{module}", "{inputs}", "{outputs}"]
    module = function('%y = "my.op"(%x) : (tensor<200xf32>) -> tensor<200xf32>')
    case = wb.triage(module, "--allow-unregistered-dialect --cse", inputs=[CODES.astype(np.float32)], run=run)
    assert "bad token 5550001" in case.markdown(include_data=True) and "bad token" in case.markdown()
    assert_private(case, tmp_path)


def reject(module):
    import numpy as np

    weights = module.body.operations[0].regions[0].blocks[0].operations[0]
    raise ValueError(f"no scale for {np.array(weights.attributes['value'])[:5]}")


def test_a_pass_that_fails_does_not_give_away_integer_weights(tmp_path):
    case = wb.triage(picks("i32", CODES), [reject])
    assert "5550001" in case.markdown(include_data=True) and "no scale for" in case.markdown()
    assert_private(case, tmp_path)
