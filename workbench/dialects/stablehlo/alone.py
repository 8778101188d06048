"""Writes one op as a function of its own."""

from collections.abc import Iterator, Sequence

from workbench.extend import Block, Machine, Op, Region, Value, is_float, print_tree, shaped

Shape = tuple[int, ...]


class Alone:
    def __init__(self, op: Op, machine: Machine) -> None:
        self._op, self._machine = op, machine
        #: The op, and all that its regions hold or call.
        self.ops = list(dict.fromkeys(self._reached(op)))
        #: They become arguments, since their text may be a reference, or bits of one width.
        self.constants = [inner for inner in self.ops if inner.name == "stablehlo.constant"]
        own = {value for inner in self.ops for value in inner.results}
        own.update(v for inner in self.ops for r in inner.regions for b in r.blocks for v in b.arguments)
        used = dict.fromkeys(value for inner in self.ops for value in inner.operands)
        #: The operands, and the values that the regions take from outside.
        self.given = [
            *op.operands,
            *(value for value in used if value not in own and value not in op.operands),
        ]
        self.inputs = [*self.given, *(constant.results[0] for constant in self.constants)]

    def _reached(self, op: Op) -> Iterator[Op]:
        for inner in op.walk():
            yield inner
            if inner.name == "func.call":
                yield from self._reached(self._callee(inner))

    def _callee(self, call: Op) -> Op:
        return self._machine.symbol(call, call.attributes["callee"])

    def text(self, shapes: Sequence[Shape], literals: Sequence[str | None], widen: bool) -> str:
        """`@main`, for inputs of these shapes. One that has a literal is a constant in it."""
        body, copies = Block(), dict[Value, Value]()

        def fresh(value: Value, shape: Shape | None = None) -> Value:
            copies[value] = Value("", _type(value.type, shape, widen))
            return copies[value]

        def copy(op: Op, operands: list[Value]) -> Op:
            regions = [
                Region(
                    [Block([*map(fresh, block.arguments)], [*copy_all(block.ops)]) for block in region.blocks]
                )
                for region in op.regions
            ]
            attributes = {name: op.attributes[name] for name in op.properties}
            return Op(op.name, -1, 0, operands, [*map(fresh, op.results)], attributes, op.properties, regions)

        def copy_all(ops: list[Op]) -> Iterator[Op]:
            for op in ops:
                operands = [copies[value] for value in op.operands]
                if op.name == "func.call":
                    called = self._callee(op).regions[0].blocks[0]
                    copies.update(zip(called.arguments, operands, strict=True))
                    yield from copy_all(called.ops[:-1])
                    copies.update(zip(op.results, [copies[v] for v in called.ops[-1].operands], strict=True))
                elif op.name != "stablehlo.constant":
                    yield copy(op, operands)

        values = [fresh(value, shape) for value, shape in zip(self.inputs, shapes, strict=True)]
        for value, literal in zip(values, literals, strict=True):
            if literal is None:
                body.arguments.append(value)
            else:
                attributes = {"value": f"{literal} : {value.type}"}
                body.ops.append(Op("stablehlo.constant", results=[value], attributes=attributes))
        alone = copy(self._op, values[: len(self._op.operands)])
        body.ops += [alone, Op("func.return", operands=alone.results)]
        taken, given = (", ".join(value.type for value in each) for each in (body.arguments, alone.results))
        attributes = {"sym_name": '"main"', "function_type": f"({taken}) -> ({given})"}
        return print_tree(Op("func.func", attributes=attributes, regions=[Region([body])]))


def _type(text: str, shape: Shape | None, widen: bool) -> str:
    parts = shaped(text)
    if not parts or (shape is None and parts.shape is None):
        return text
    element = "i64" if parts.element == "index" else parts.element
    if widen:
        element = "f64" if is_float(element) else element.replace("complex<f32>", "complex<f64>")
    sizes = ["?" if size is None else str(size) for size in (parts.shape or () if shape is None else shape)]
    return f"tensor<{'x'.join([*sizes, element])}>"
