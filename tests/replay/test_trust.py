import pytest

import workbench as wb
from tests.replay.material import MODULE, forge, miscompile, sound
from workbench.localize.job.trust import objection


@pytest.mark.parametrize(
    "pipeline",
    [
        "snapshot-op-locations{filename=out}",
        "inline{default-pipeline=snapshot-op-locations{filename=out}}",
        "composite-fixed-point-pass{pipeline='cse,transform-interpreter'}",
        "transform-preload-library{transform-library-paths=a}",
        "gpu-module-to-binary",
        "nvvm-attach-target{l=libdevice}",
        "nvvm-attach-target{ptxas-cmd-options=-v}",
        "my-pass{anything=../secret}",
        "my-pass{anything=weights.json}",
        "builtin.module(python{file=a function=b})",
    ],
)
def test_passes_that_reach_outside_need_trust(pipeline):
    assert objection(pipeline)


@pytest.mark.parametrize(
    "pipeline",
    [
        "func.func(affine-loop-tile{tile-size=2})",
        "one-shot-bufferize{bufferize-function-boundaries=true function-boundary-type-conversion=identity-layout-map}",
        "tosa-attach-target{profiles=pro_int,pro_fp}",
        "buffer-results-to-out-params{hoist-static-allocs=true}",
        "nvvm-attach-target{O=3 chip=sm_80 l= }",
        "sparsifier{enable-runtime-library=false}",
        "convert-func-to-llvm{use-bare-ptr-memref-call-conv=1}",
    ],
)
def test_ordinary_options_do_not(pipeline):
    assert objection(pipeline) is None


def test_a_python_pass_runs_only_with_trust(tmp_path):
    path = miscompile().save(tmp_path / "a.zip")
    case = wb.load(path)
    replay = case.replay()
    assert (replay.outcome, "--trust" in replay.finding.summary) == ("unavailable", True)
    for action in (case.reduce, lambda: case.stages[2].command(tmp_path)):
        with pytest.raises(wb.WorkbenchError, match=r"is Python code.*--trust"):
            action()
    assert case.stages[2].run(3, 4) == (-21, 7)
    assert wb.load(path, trust=True).replay().outcome == "reproduced"


def test_nothing_that_a_bundle_names_is_used_without_trust(tmp_path):
    mark, tool, hook = tmp_path / "mark", tmp_path / "tool", tmp_path / "hook.py"
    tool.write_text(f"#!/bin/sh\ntouch {mark}\n")
    tool.chmod(0o755)
    hook.write_text(f"open({str(mark)!r}, 'w')\ndef hook(context): pass")

    def change(manifest):
        job = manifest["job"]
        job["toolchain"].update(opt=str(tool), opt_args=["--a"], python=str(tool), setup=f"{hook}:hook")
        job["checks"]["run"].update(shared_libs=[str(tool)], lowering=f"python{{file={hook} function=hook}}")
        job["checks"]["run"]["trusted"] = True

    # Saved again, it must name all the same things, and be trusted no more.
    case = wb.load(wb.load(forge(sound().save(tmp_path / "a.zip"), change)).save(tmp_path / "b.zip"))
    replay = case.replay()
    assert replay.outcome == "reproduced"
    for words in (f"pass --opt {tool}", "--opt-arg", "--setup", "--shared-lib", "lowering"):
        assert words in repr(replay)
    assert case.stages[1].run(3, 4) == (21, 7)
    assert str(tool) not in str(case.stages[1].command(tmp_path))
    assert not replay.case.triage.job.checks.run.trusted
    assert not mark.exists()
    assert case.replay(trust=True).outcome == "unavailable"
    assert mark.exists()


def test_a_pass_option_writes_no_file_without_trust(tmp_path):
    written = tmp_path / "written"
    case = wb.triage(MODULE, f"snapshot-op-locations{{filename={written}}}", inputs=[1, 2])
    written.unlink()
    assert wb.load(case.save(tmp_path / "a.zip")).replay().outcome == "unavailable"
    assert not written.exists()


def test_compiled_code_links_to_the_system_only_with_trust(tmp_path):
    module = """
    func.func private @getpagesize() -> i32
    func.func @main() -> i32 {
      %size = call @getpagesize() : () -> i32
      return %size : i32
    }"""
    path = wb.triage(module, "convert-func-to-llvm").save(tmp_path / "a.zip")
    with pytest.raises(wb.WorkbenchError, match=r"not trusted.*getpagesize"):
        wb.load(path).stages[1].run()
    assert wb.load(path, trust=True).stages[1].run()[0] >= 4096
