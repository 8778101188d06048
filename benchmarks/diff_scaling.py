"""The CPU time of a diff from 10,000 to 100,000 ops. One op in 200 is edited, and there are no labels."""

import argparse
import random
import time
from collections.abc import Callable, Iterator

from workbench.ir.constants import Constants
from workbench.ir.snapshot import Snapshot, Structure
from workbench.ir_diff import diff

EDIT_RATE = 1 / 200
#: Time per op may grow by this factor from the smallest size to the largest.
GOAL = 2.0

#: An op's name, the numbers of the earlier ops that it uses (-1: an argument), and an attribute.
Program = Iterator[tuple[str, list[int], str]]


def varied(size: int) -> Program:
    rng = random.Random(0)
    for op in range(size):
        operands = [max(-1, op - rng.randrange(1, 30)) for _ in range(rng.randrange(3))]
        yield f"t.op{rng.randrange(20)}", operands, str(rng.randrange(10))


def unrolled(size: int) -> Program:
    """Identical trips of a reduction: no op can be told from its copies by its neighbours."""
    yield "t.constant", [], "1"
    for op in range(1, size, 4):
        yield "t.addi", [op - 4 if op > 4 else -1, 0], "0"
        yield "t.load", [-1, op], "0"
        yield "t.mulf", [op + 1, op + 1], "0"
        yield "t.addf", [op - 1, op + 2], "0"


def identical(size: int) -> Program:
    """One op over and over, with no dataflow between the copies."""
    for _ in range(size):
        yield "t.call", [-1], "0"


def module(program: Program, edits: random.Random | None, dialect: str = "t") -> tuple[str, int]:
    """The text, and how many lines the edits changed. An edit inserts an op or changes an attribute."""
    lines, changed = [], 0
    for op, (name, operands, attribute) in enumerate(program):
        if edits and edits.random() < EDIT_RATE:
            if edits.random() < 0.5:
                lines.append(f'  %new{op} = "t.load"(%v-1, %v-1) {{a = 0}} : (i32, i32) -> i32')
                changed += 1
            else:
                attribute = "99"
                changed += 2
        uses, types = ", ".join(f"%v{used}" for used in operands), ", ".join(["i32"] * len(operands))
        lines.append(f'  %v{op} = "{dialect}{name[1:]}"({uses}) {{a = {attribute}}} : ({types}) -> i32')
    return '"t.func"() ({\n^bb0(%v-1: i32):\n' + "\n".join(lines) + "\n}) : () -> ()\n", changed


def snapshot(text: str, method: str) -> Snapshot:
    """Parsed beforehand, as the stages of a trace are."""
    last = text.count("\n")
    spans = {0: (1, last)} | {line - 2: (line, line) for line in range(3, last)}
    result = Snapshot(text, Constants(), lambda: None if method == "tokens" else Structure(text, spans))
    assert bool(result.tree) == (method != "tokens")
    return result


def measure(shape: Callable[[int], Program], size: int, method: str) -> tuple[float, int, int]:
    after, changed = module(shape(size), random.Random(1), "u" if method == "all replaced" else "t")
    sides = [snapshot(text, method) for text in (module(shape(size), None)[0], after)]
    start = time.process_time()
    marked = sum(diff(*sides).marked_lines)
    return time.process_time() - start, marked, 2 * size if method == "all replaced" else changed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[10_000, 100_000])
    sizes = parser.parse_args().sizes
    cases = [(shape, "structural") for shape in (varied, unrolled, identical)]
    print(
        f"{'code':10} {'diff':13} {'ops':>7} {'CPU s':>6} {'growth per op':>14} {'marked':>7} {'edited':>7}"
    )
    worst = 0.0
    for shape, method in [*cases, (unrolled, "tokens"), (unrolled, "all replaced")]:
        first = 0.0
        for size in sizes:
            seconds, marked, edited = measure(shape, size, method)
            first = first or seconds / size
            growth = seconds / size / first
            print(
                f"{shape.__name__:10} {method:13} {size:7} {seconds:6.2f} {growth:14.2f} {marked:7} {edited:7}"
            )
            worst = max(worst, growth)
    if worst > GOAL:
        raise SystemExit(f"Time per op grows by more than {GOAL}.")


if __name__ == "__main__":
    main()
