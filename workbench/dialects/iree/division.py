"""Lets each dispatch be judged alone, inside a function that binds its buffers as the program does."""

from collections.abc import Sequence

from workbench.dialects.iree.calls import Dispatched, Recorder
from workbench.extend import Call, Harness, Monitor, interpret, register_division

_ENTRY = "dispatch"
_RESOURCE, _VIEW, _TIMEPOINT = "!stream.resource<external>", "!hal.buffer_view", "!stream.timepoint"
#: The host code drives a device through these once it has been converted to the HAL.
_DRIVERS = ("hal.allocator.", "hal.command_buffer.", "hal.device.queue.", "hal_inline.", "hal_loader.")
_READ, _READ_WRITE = 1, 3


class Dispatches:
    kernel = "hal.executable"

    def obstacle(self, name: str, text: str) -> str | None:
        is_lowered = name == "vm.module" or any(op in text for op in _DRIVERS)
        return "the host code is in the HAL or VM dialect, which no executor runs" if is_lowered else None

    def is_context(self, name: str, text: str) -> bool:
        return name == "util.global" and "#hal.device." in text

    def harnesses(self, call: Call, monitor: Monitor) -> list[Harness]:
        recorder = Recorder()
        interpret(
            call.ir,
            call.signature.entry,
            call.arguments,
            call.options,
            monitor=monitor,
            listener=recorder,
            steps=call.options.steps or 0,
        )
        return [
            Harness(
                holder.symbol or "",
                f"the dispatch @{dispatched.export.symbol}",
                _ENTRY,
                _harness(dispatched),
                inputs,
            )
            for dispatched, inputs in recorder.calls.items()
            for holder in dispatched.export.ancestors()
            if holder.name == self.kernel
        ]


register_division(Dispatches(), "util", "hal", "vm")


class _Writer:
    """Writes ops in generic form, which needs no toolchain to be read. A value is its name and its type."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._numbers: dict[tuple[int, str], tuple[str, str]] = {}

    def op(
        self,
        name: str,
        operands: Sequence[tuple[str, str]],
        result: str = "",
        properties: str = "",
        region: str = "",
    ) -> tuple[str, str]:
        value = f"%{len(self.lines)}"
        names, types = (", ".join(operand[side] for operand in operands) for side in (0, 1))
        middle = (f" <{{{properties}}}>" if properties else "") + (f" ({{\n{region}\n}})" if region else "")
        self.lines.append(
            f'{f"{value} = " if result else ""}"{name}"({names}){middle} : ({types}) -> {result or "()"}'
        )
        return value, result

    def number(self, value: int, type_: str = "index") -> tuple[str, str]:
        if (value, type_) not in self._numbers:
            self._numbers[value, type_] = self.op("arith.constant", [], type_, f"value = {value} : {type_}")
        return self._numbers[value, type_]


def _block(arguments: Sequence[tuple[str, str]], lines: Sequence[str]) -> str:
    label = f"^bb0({', '.join(f'{name}: {type_}' for name, type_ in arguments)}):\n" if arguments else ""
    return label + "\n".join("  " + line.replace("\n", "\n  ") for line in lines)


def _segments(*sizes: int) -> str:
    return f"operandSegmentSizes = array<i32: {', '.join(map(str, sizes))}>"


def _harness(call: Dispatched) -> str:
    """A function from the dispatch's input tensors to its output tensors."""
    host, device = _Writer(), _Writer()
    number = host.number
    inputs, outputs = (
        [each for each in call.operands if each.is_input],
        [each for each in call.operands if each.is_output],
    )
    views = [(f"%input{index}", _VIEW) for index in range(len(inputs))]
    sizes = [number(size) for size, _ in call.bindings]
    buffers = [host.op("stream.resource.alloc", [size], _RESOURCE, "uninitialized") for size in sizes]
    lengths = [number(each.layout.bytes) for each in inputs]
    tensors = [
        host.op(
            "stream.tensor.import",
            [view, length],
            _RESOURCE,
            f"result_encoding = {each.layout.type(encoded=True)}",
        )
        for each, view, length in zip(inputs, views, lengths, strict=True)
    ]
    bound = [(f"%binding{index}", _RESOURCE) for index in range(len(buffers))]
    given = [(f"%tensor{index}", _RESOURCE) for index in range(len(tensors))]
    for each, tensor, length in zip(inputs, given, lengths, strict=True):
        target = [bound[each.binding], sizes[each.binding], number(each.offset)]
        device.op("stream.cmd.copy", [tensor, length, number(0), *target, length])
    scalars = [*map(number, call.workload), *(number(value, "i32") for value in call.constants)]
    accesses = ", ".join(f"{_READ_WRITE if writable else _READ} : i32" for _, writable in call.bindings)
    groups = _segments(len(call.workload), len(call.constants), *[len(bound)] * 4)
    device.op(
        "stream.cmd.dispatch",
        [*scalars, *bound, *sizes, *[number(0)] * len(bound), *sizes],
        properties=f"entry_points = {call.reference}, {groups}, resource_accesses = [{accesses}]",
    )
    device.op("stream.yield", [])
    count, commands = len(bound) + len(given), _block([*bound, *given], device.lines)
    done = host.op(
        "stream.cmd.execute",
        [*buffers, *tensors, *sizes, *lengths],
        _TIMEPOINT,
        _segments(count, count, 0),
        commands,
    )
    results = []
    for each in outputs:
        size, length = sizes[each.binding], number(each.layout.bytes)
        ready = host.op(
            "stream.timepoint.await", [buffers[each.binding], size, done], _RESOURCE, _segments(1, 1, 1)
        )
        part = host.op("stream.resource.subview", [ready, size, number(each.offset), length], _RESOURCE)
        results.append(
            host.op(
                "stream.tensor.export",
                [part, length],
                _VIEW,
                f"source_encoding = {each.layout.type(encoded=True)}",
            )
        )
    host.op("util.return", results)
    type_ = f"({', '.join([_VIEW] * len(views))}) -> ({', '.join([_VIEW] * len(results))})"
    module = _Writer()
    module.op(
        "util.func",
        [],
        properties=f'function_type = {type_}, sym_name = "{_ENTRY}"',
        region=_block(views, host.lines),
    )
    return module.lines[0] + "\n"
