"""Fuzzes our own readers with atheris: each must give a result or a WorkbenchError, and quickly.

Needs `pip install atheris`. Prints one input for each place that raised something else.
"""

import argparse
import contextlib
import hashlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
#: An input of a few kilobytes that takes longer has met a blow-up.
SLOW_SECONDS = 2
Target = tuple[Callable[[bytes], object], list[bytes]]

GENERIC = """#map = affine_map<(d0) -> (d0)>
!t = tensor<2x?xf32, #map>
"builtin.module"() ({
  "func.func"() <{function_type = (i1, !t) -> i32, sym_name = "f"}> ({
  ^bb0(%arg0: i1 loc("a":1:2), %arg1: !t):
    %0:2 = "x.y"(%arg1) {a, "b c" = [1, 2], m = #map} : (!t) -> (i32, f32) loc(#loc)
    "cf.cond_br"(%arg0, %0#0)[^bb1, ^bb1] : (i1, i32) -> () loc("wb-stage-1":3:0)
  ^bb1(%1: i32):  // pred: ^bb0
    "func.return"(%1) : (i32) -> () loc(unknown)
  }) : () -> ()
}) : () -> ()
#loc = loc(fused["a":1:2, callsite("f"("b":3:4) at unknown)])
{-#
  dialect_resources: { builtin: { w: "0x040000000000803F" } }
#-}
"""
LIT = """// DEFINE: %{opt} = mlir-opt %s -split-input-file
// RUN: %{opt} -cse --canonicalize="top-down=false" \\
// RUN:   -o %t && not mlir-opt %t -pass-pipeline='builtin.module(func.func(cse))' | FileCheck %s
func.func @f() { return }
// -----
func.func @g() { return }
"""
REPRODUCER = """module {}
{-#
  external_resources: { mlir_reproducer: { pipeline: "builtin.module(cse{a=\\22b\\22})", verify_each: true } }
#-}
"""
LOG = """// -----// IR Dump Before CSE (cse) ('builtin.module' operation) //----- //
#map = affine_map<(d0) -> (d0)>
module {
  func.func @f(%arg0: i32) -> i32 {
    %0 = arith.constant dense_resource<w> : tensor<1xf32> loc("a":1:2)
    return %arg0 : i32
  }
}
{-#
  dialect_resources: { builtin: { w: "0x040000000000803F" } }
#-}
// -----// IR Dump After CSEPass: cse{a=1} //----- //
func.func @f(%arg0: i32) -> i32 {
  return %arg0 : i32
}
a.mlir:2:3: error: 'func.return' op is wrong
  return %arg0 : i32
  ^
a.mlir:2:3: note: see current operation: "func.return"(%arg0) : (i32) -> ()
// -----// IR Dump After Canonicalizer Failed (canonicalize) //----- //
"func.func"() <{function_type = (i32) -> i64, sym_name = "f"}> ({
^bb0(%arg0: i32):
  "func.return"(%arg0) : (i32) -> ()
}) : () -> ()
"""
CRASH = "PLEASE submit a bug report\n0. Program arguments: mlir-opt --cse --sccp --mlir-print-ir-after-all\n#1 runOnOperation\n"


def on_text(readers: list[Callable[[str], object]], *seeds: str) -> Target:
    from workbench.errors import WorkbenchError

    def read(data: bytes) -> None:
        for reader in readers:
            with contextlib.suppress(WorkbenchError):
                reader(data.decode(errors="replace"))

    return read, [seed.encode() for seed in seeds]


def generic(_: Path) -> Target:
    from workbench.ir import constants, locations, parser, relabel, spans

    readers = [parser.parse_generic, locations.strip_locations, locations.labels, spans.op_spans]
    return on_text([*readers, relabel.without_locations, constants.Constants().extract], GENERIC)


def affine(_: Path) -> Target:
    from workbench.ir.affine import affine_map, integer_set

    return on_text(
        [lambda text: list(map(str, affine_map(text).results)), integer_set],
        "affine_map<(d0, d1)[s0] -> (-d0 * 0x2 + (d1 floordiv s0) mod 3, d1 ceildiv 4 - 1)>",
        "affine_set<(d0)[s0] : (d0 - s0 >= 0, d0 == 1, s0 <= 7)>",
    )


def attributes(_: Path) -> Target:
    from workbench.ir import attributes as read
    from workbench.ir.constants import Constants

    return on_text(
        [lambda text: read.constant(text, Constants()), read.integer, read.items, read.symbol_path],
        "dense<[[1.0, 0x7FC00000], [-2.5e+10, 3.]]> : tensor<2x2xf32>",
        'dense<"0x0102"> : vector<9xi1>',
        'dense<"0x01020304"> : tensor<2xi13>',
        "dense<(1.0,2.0)> : tensor<3xcomplex<f32>>",
        "dense_resource<w> : tensor<1xbf16>",
        "array<i64: 1, -2>",
        "-3 : ui8",
        '@a::@"b\\22"',
    )


def types(_: Path) -> Target:
    from workbench.ir import types as read

    return on_text(
        [lambda text: getattr(read.shaped(text), "strided", None), read.element_type, read.function_type],
        "memref<2x?xvector<[4]xf32>, strided<[?, 1], offset: ?>, 3>",
        "(tensor<*xi8>, index) -> (f32, (i1) -> i1)",
    )


def pipeline(folder: Path) -> Target:
    from workbench.toolchain.pipeline.syntax import parse_pipeline, print_pipeline

    os.chdir(folder)  # A pipeline can name files.
    return on_text(
        [lambda text: print_pipeline(parse_pipeline(text.replace("/", "_")))],
        "builtin.module(cse, # why\n func.func(a{b=1,2 c={d='e f'}}),any(python{file=p.py function=f}))",
        "mlir-opt x.mlir -cse --a='b=1' \\\n --pass-pipeline='any(transform{file=t.mlir})' | mlir-opt -sccp",
        "```\ncse\n```",
    )


def lit(_: Path) -> Target:
    from workbench.toolchain.inputs.embedded import run_lines, take_module
    from workbench.toolchain.model import Source
    from workbench.toolchain.pipeline.syntax import parse_pipeline

    readers = [lambda text, chunk=chunk: take_module(Source(text), chunk) for chunk in (None, 2)]
    readers.append(lambda text: [parse_pipeline(route) for route in run_lines(Source(text))])
    return on_text(readers, LIT, REPRODUCER)


def log(_: Path) -> Target:
    from workbench.monitor import Monitor
    from workbench.toolchain.model import Limits
    from workbench.trace.log import read_log

    def read(text: str) -> object:
        return [s.ir and s.ir.text for s in read_log(text + "\n", None, Limits(), Monitor()).stages]

    sound = LOG[: LOG.index("a.mlir")]
    stamped = "".join(f"12:00:01 {line}" for line in sound.splitlines(keepends=True))
    return on_text([read], LOG, sound, sound + CRASH, stamped)


def bundle(folder: Path) -> Target:
    """The first byte picks a member to replace, with its checksums mended; or else the rest is the whole file."""
    from workbench.replay.bundle import load_bundle
    from workbench.views.as_json import triage_json
    from workbench.views.text import triage_text

    whole = (ROOT / "tests/replay/data/version-1.zip").read_bytes()
    with zipfile.ZipFile(io.BytesIO(whole)) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if name != "manifest.sha256"}
    names, path = list(members), folder / "case.zip"

    def packed(name: str, content: bytes) -> Iterator[tuple[str, bytes]]:
        changed = members | {name: content}
        if name != "manifest.json":
            manifest = json.loads(members["manifest.json"])
            manifest["files"][name] = hashlib.sha256(content).hexdigest()
            changed["manifest.json"] = json.dumps(manifest).encode()
        yield from changed.items()
        yield "manifest.sha256", hashlib.sha256(changed["manifest.json"]).hexdigest().encode()

    def read(data: bytes) -> None:
        if data and data[0] < len(names):
            with zipfile.ZipFile(path, "w") as archive:
                for name, content in packed(names[data[0]], data[1:]):
                    archive.writestr(name, content)
        else:
            path.write_bytes(data[1:])
        triage = load_bundle(path)
        triage_json(triage), triage_text(triage), [s.ir and s.ir.tree for s in triage.trace.stages]

    return read, [b"\xff" + whole, *(bytes([index]) + members[name] for index, name in enumerate(names))]


TARGETS = {f.__name__: f for f in (generic, affine, attributes, types, pipeline, lit, log, bundle)}


def fuzz(name: str, seconds: float, folder: Path) -> None:
    """Never returns, because libFuzzer does not."""
    import atheris

    from workbench.errors import WorkbenchError

    (corpus := folder / "corpus").mkdir()
    with atheris.instrument_imports(include=["workbench"]):
        read, seeds = TARGETS[name](folder)
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    warnings.simplefilter("error")
    faults: dict[str, bytes] = {}
    tried, end = 0, time.process_time() + seconds

    def try_one(data: bytes) -> None:
        nonlocal tried
        tried, start, fault = tried + 1, time.process_time(), ""
        try:
            read(data)
        except WorkbenchError:
            pass
        except Exception as error:
            frames = [
                f for f in traceback.extract_tb(error.__traceback__) if "workbench" in Path(f.filename).parts
            ]
            fault = f"{type(error).__name__} at {Path(frames[-1].filename).name}:{frames[-1].lineno}"
        if fault := fault or "slow" * (time.process_time() - start > SLOW_SECONDS):
            faults[fault] = min(faults.get(fault, data), data, key=len)
        if time.process_time() > end:
            print(f"{name}: {tried} inputs, {len(faults)} faults")
            print("".join(f"  {fault}: {data!r}\n" for fault, data in faults.items()), end="", flush=True)
            os._exit(bool(faults))

    atheris.Setup([sys.argv[0], str(corpus), "-seed=1", f"-artifact_prefix={folder}/"], try_one)
    atheris.Fuzz()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=30, help="CPU time for each reader")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.inside:
        fuzz(given.targets[0], given.seconds, given.inside)
    failed = False
    for name in given.targets:
        with tempfile.TemporaryDirectory() as folder:
            argv = [
                sys.executable,
                "-m",
                "benchmarks.fuzz",
                name,
                f"--seconds={given.seconds}",
                f"--inside={folder}",
            ]
            done = subprocess.run(argv, cwd=ROOT, env={**os.environ, "TMPDIR": folder}, capture_output=True)
        report = done.stdout if done.stdout.startswith(name.encode()) else done.stdout + done.stderr[-3000:]
        print(report.decode(errors="replace"), end="", flush=True)
        failed |= bool(done.returncode)
    sys.exit(failed)


if __name__ == "__main__":
    main()
