"""Seeded random loop nests over buffers, against the JIT."""

import random

import numpy as np
import pytest

from tests.execute.interpreter.harness import jit, outputs
from workbench.execute.interpreter import interpret
from workbench.ir.types import dtype_of

PROGRAMS = 12
INTEGER_OPS = ["addi", "subi", "muli", "xori", "andi", "maxsi", "minui"]
FLOAT_OPS = ["addf", "subf", "mulf", "divf", "maximumf"]


class Writer:
    """Writes one function, which is defined for every input."""

    def __init__(self, seed, type_):
        self.random, self.type, self.count = random.Random(seed), type_, 0
        self.is_float = "f" in type_
        self.buffer = f"memref<5x7x{type_}>"

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def index(self, loops, size):
        terms = " + ".join(f"{loop} * {self.random.randint(-4, 4)}" for loop in loops) or "0"
        division = self.random.choice(["floordiv", "ceildiv"])
        return f"(({terms} + {self.random.randint(-9, 9)}) {division} {self.random.randint(1, 3)}) mod {size}"

    def element(self, loops):
        return f"{self.random.choice(['%a', '%b'])}[{self.index(loops, 5)}, {self.index(loops, 7)}] : {self.buffer}"

    def combine(self, result, left, right):
        op = self.random.choice(FLOAT_OPS if self.is_float else INTEGER_OPS)
        return f"{result} = arith.{op} {left}, {right} : {self.type}"

    def window(self, name):
        """A 3x3 view, which may overlap any other."""
        row, column, step = self.random.randint(0, 2), self.random.randint(0, 2), self.random.randint(1, 2)
        type_ = f"memref<3x3x{self.type}, strided<[7, {step}], offset: {7 * row + column}>>"
        source = self.random.choice(["%a", "%b"])
        return (
            f"{name} = memref.subview {source}[{row}, {column}] [3, 3] [1, {step}] : {self.buffer} to {type_}",
            type_,
        )

    def structured(self):
        names = [self.name() for _ in range(8)]
        views, types = zip(*map(self.window, names[:3]), strict=True)
        maps = ["i, k", self.random.choice(["k, j", "j, k", "j, j"]), self.random.choice(["i, j", "j, i"])]
        listed = ", ".join(f"affine_map<(i, j, k) -> ({each})>" for each in maps)
        x, y, total, term, result = names[3:]
        return f"""{chr(10).join(views)}
            linalg.generic {{indexing_maps = [{listed}], iterator_types = ["parallel", "parallel", "reduction"]}}
              ins({names[0]}, {names[1]} : {types[0]}, {types[1]}) outs({names[2]} : {types[2]}) {{
            ^bb0({x}: {self.type}, {y}: {self.type}, {total}: {self.type}):
              {self.combine(term, x, y)}
              {self.combine(result, *self.random.sample([total, term], 2))}
              linalg.yield {result} : {self.type} }}"""

    def block(self, loops, values):
        """Ops, and the last value that they define."""
        lines, values = [], list(values)
        for _ in range(self.random.randint(3, 6)):
            kind, name, pick = (
                self.random.randrange(5 if len(loops) < 2 else 4),
                self.name(),
                self.random.choice,
            )
            if kind == 0:
                lines.append(f"{name} = affine.load {self.element(loops)}")
            elif kind in (1, 2):
                lines += [
                    self.combine(name, pick(values), values[-1]),
                    f"affine.store {name}, {self.element(loops)}",
                ]
            elif kind == 3 and loops:
                lines.append(self.combine(name, pick(values), pick(values)))
            elif kind == 3:
                lines += [self.structured(), f"{name} = affine.load {self.element(loops)}"]
            else:
                loop, carried = self.name(), self.name()
                body, last = self.block([*loops, loop], [*values, carried])
                bounds = f"{self.random.randint(-3, 2)} to {self.random.randint(0, 6)} step {self.random.randint(1, 3)}"
                lines.append(
                    f"{name} = affine.for {loop} = {bounds} iter_args({carried} = {pick(values)}) -> {self.type} {{"
                )
                lines += [body, f"affine.yield {last} : {self.type} }}"]
            values.append(name)
        return "\n".join(lines), values[-1]

    def function(self, name):
        body, last = self.block([], ["%x"])
        head = f"func.func @{name}(%a: {self.buffer}, %b: {self.buffer}, %x: {self.type}) -> {self.type}"
        return f"{head} {{\n{body}\nreturn {last} : {self.type} }}\n"


@pytest.mark.parametrize("type_", ["i8", "i64", "f16", "f32"])
def test_random_programs_give_the_bits_that_compiled_code_gives(type_):
    names = [f"p{seed}" for seed in range(PROGRAMS)]
    module = "".join(Writer(f"{type_} {name}", type_).function(name) for name in names)
    values = np.random.default_rng(0)
    with jit(module, names) as (ir, process):
        for name in names:
            scale = 2 if "f" in type_ else 40
            inputs = [
                np.array(values.uniform(-scale, scale, shape)).astype(dtype_of(type_))
                for shape in ((5, 7), (5, 7), ())
            ]
            assert repr(outputs(interpret(ir, name, inputs))) == repr(outputs(process.call(name, inputs))), (
                name
            )
