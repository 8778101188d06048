"""Each miscompile among the real cases, made too long for the interpreter. It must still get its op.

python -m benchmarks.long_cases [NAME ...]
"""

import re
import sys
import time

import workbench as wb
from tests.support import data_file, known_cases, program
from workbench.localize.model import Finding

#: On the line of the function's head, so that every op keeps its line. Its printed result keeps it alive.
LONG_LOOP = """ %w.0 = arith.constant 0 : index %w.1 = arith.constant 1 : index
%w.n = arith.constant 20000000 : index %w.k = arith.constant 1103515245 : i32
%w.r = scf.for %w.i = %w.0 to %w.n step %w.1 iter_args(%w.a = %w.k) -> i32 {
%w.b = arith.index_cast %w.i : index to i32 %w.c = arith.muli %w.a, %w.k : i32
%w.d = arith.xori %w.b, %w.c : i32 scf.yield %w.d : i32 } vector.print %w.r : i32""".replace("\n", " ")

#: Sizes to write in place of the small ones. These run on generated inputs.
LARGER = {
    "geometric-rows": {"2x3x": "2000x1000x", "to 2 ": "to 2000 ", "to 3 ": "to 1000 "},
    "helper-edits-buffer-via-cast": {"<4x": "<2000000x", "to 4 ": "to 2000000 "},
    "ramp-then-read-ahead": {"<5x": "<2000001x", "<4x": "<2000000x", "constant 4 ": "constant 2000000 "},
    "shift-from-lower-left": {"4x6x": "1001x2000x", "to 3 ": "to 1000 ", "to 6 ": "to 2000 "},
    "subtract-first-element": {"<5x": "<2000000x", "to 5 ": "to 2000000 ", "alloca(": "alloc("},
}


def after_a_long_loop(text: str) -> str:
    return re.sub(r"^func\.func @main.*\{$", lambda head: head[0] + LONG_LOOP, text, flags=re.M)


def larger(name: str, text: str) -> str:
    for small, large in LARGER[name].items():
        assert small in text, (name, small)
        text = text.replace(small, large)
    return text


def triage(case: dict, text: str, given: bool = True) -> Finding:
    inputs = data_file(f"cases/{case['name']}.npz") if given else None
    return wb.triage(text, case["pipeline"], inputs=inputs, opt=program(case["opt"])).finding


def the_op(finding: Finding) -> tuple[str, int | None] | None:
    """Its name, and its line in the input."""
    return next(((at.name, at.source and at.source.line) for at in finding.places if at.role == "op"), None)


def main(*names: str) -> None:
    results = []
    for case in known_cases():
        if case["verdicts"] != ["miscompile"] or (names and case["name"] not in names):
            continue
        text = data_file(f"cases/{case['name']}.mlir").read_text()
        variants = [("long loop", after_a_long_loop(text), True)]
        variants += [("larger", larger(case["name"], text), False)] if case["name"] in LARGER else []
        short = the_op(triage(case, text))
        for kind, module, given in variants:
            start = time.perf_counter()
            finding = triage(case, module, given)
            found = the_op(finding) if finding.culprit and finding.culprit.name == case["culprit"] else None
            results.append((found is not None, found is not None and found == short))
            others = " ".join(f"{at.role}={at.name}" for at in finding.places[1:])
            flag = "" if results[-1][1] else f"  <- {finding.verdict}; the short case names {short}"
            print(
                f"{case['name']:<32} {kind:<9} {time.perf_counter() - start:4.1f} s {found} {others}{flag}",
                flush=True,
            )
    named, same = map(sum, zip(*results, strict=True))
    print(f"Of {len(results)} long cases, {named} get an op, and {same} the same op as their short case.")


if __name__ == "__main__":
    main(*sys.argv[1:])
