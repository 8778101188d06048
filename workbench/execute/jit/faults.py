"""Words the facts that the runtime reports about a run that went wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.execute.jit.lowering import Lowered
from workbench.execute.model import Fault, FaultKind, RunOptions, Unsupported
from workbench.toolchain.process.watch import describe_exit, outside_kills

Facts = Mapping[str, Any]

_REGIONS = {"stack": "stack memory", "dead-stack": "stack memory", "global": "a global"}


def _op(number: int | None) -> int | None:
    return None if number is None or number < 0 else number


@dataclass(frozen=True)
class Wording:
    lowered: Lowered
    options: RunOptions
    #: The argument that each buffer stands for, and the result that each returned buffer is.
    buffers: Sequence[int]
    views: Sequence[int]
    #: Whether each access was tagged. If not, the tag at a hardware fault is that of some earlier op.
    checked: bool

    def fault(self, facts: Facts, printed: str) -> Fault:
        """Raises Unsupported if the facts say nothing about the program."""
        kind = facts["kind"]
        is_trap = facts.get("trapped") or kind == "signal"
        op = (
            None
            if is_trap and not self.checked and facts.get("region") != "below-stack"
            else _op(facts.get("op"))
        )
        who = self.lowered.names.get(op, "the code") if op is not None else "the code"
        if "view" in facts:
            who = f"the caller, through result {self.views[facts['view']]},"
        if kind == "access":
            return self._access(facts, op, who)
        if kind in ("double-free", "invalid-free"):
            return self._bad_free(facts, op, who)
        if kind == "out-of-memory":
            return self._out_of_memory(facts, op, who)
        if kind == "abort":
            message = printed.rstrip("\n").rpartition("\n")[2]
            return Fault("assertion", f"an assertion fails: {message}" if message else f"{who} aborts", op)
        if kind == "no-generator":
            return Fault(
                "use-after-free", f"{who} uses a generator that rtsrand did not give, or that was freed", op
            )
        if kind == "negative-size":
            return Fault("out-of-bounds", f"{who} uses a buffer with the sizes {facts['sizes']}", op)
        if kind == "signal" and facts["name"] == "SIGFPE":
            return Fault("undefined", f"{who} divides by zero, or the least integer by -1", op)
        if kind == "signal":
            return Fault("signal", f"the code was killed by {facts['name']}")
        if kind == "died" and outside_kills.record(facts["code"]):
            raise Unsupported("something else killed the process of the run", obstacle="failure")
        if kind == "died":
            return Fault("signal", f"the code {describe_exit(facts['code'])}")
        if kind == "flood":
            raise Unsupported(f"the code prints more than {facts['size'] >> 20} MiB", obstacle="memory")
        if kind == "exit":
            raise Unsupported("the code calls exit", op)
        raise Unsupported(
            f"the runtime failed: {facts.get('reason', kind).strip().splitlines()[-1]}", obstacle="failure"
        )

    def _access(self, facts: Facts, op: int | None, who: str) -> Fault:
        verb, block, region = (
            "writes" if facts["writes"] else "reads",
            facts.get("block"),
            facts.get("region"),
        )
        if facts.get("trapped") and not self.checked:
            verb = "accesses"
        if region == "below-stack":
            is_alloca = who.endswith("alloca")
            return Fault(
                "stack-overflow", f"{who} overflows the stack of 8 MiB", op, op if is_alloca else None
            )
        if region == "dead-stack":
            message = f"{who} {verb} stack memory of a function that has returned"
            return Fault("stack-escape", message, op, _op(facts["stack_op"]))
        if not block:
            what = "a constant" if region == "global" else None
            return Fault(
                "out-of-bounds", f"{who} {verb} {what or 'memory that is no buffer, or is constant'}", op
            )
        if block["freed"] is not None:
            return self._about("use-after-free", f"{who} {verb} a buffer after it was freed", op, block)
        offset, what = block["offset"], self._block(block)
        if offset < 0:
            place = f"{-offset} bytes before the start"
        else:
            place = (
                f"{offset - block['size']} bytes past the end"
                if offset > block["size"]
                else "just past the end"
            )
        return self._about("out-of-bounds", f"{who} {verb} {place} of {what}", op, block)

    def _bad_free(self, facts: Facts, op: int | None, who: str) -> Fault:
        block = facts["block"]
        if facts["kind"] == "double-free":
            return self._about("double-free", f"{who} frees a buffer that was already freed", op, block)
        if not block:
            what = _REGIONS.get(facts["region"], "an address that no allocation gave")
            return Fault("invalid-free", f"{who} frees {what}", op)
        inside = "a pointer into " * bool(block["offset"])
        owned = ", which the caller owns" * (block["buffer"] is not None)
        return self._about("invalid-free", f"{who} frees {inside}{self._block(block)}{owned}", op, block)

    def _out_of_memory(self, facts: Facts, op: int | None, who: str) -> Fault:
        limit = f"the memory limit of {self.options.limits.memory_mb} MiB"
        if op is not None and op not in self.lowered.allocators:
            raise Unsupported(
                f"the buffers that the reference lowering makes for {who} pass {limit}", op, obstacle="memory"
            )
        if facts.get("size", 0) < 0:
            return Fault("out-of-memory", f"{who} asks for {facts['size']} bytes", op, op)
        return Fault("out-of-memory", f"{who} allocates past {limit}", op, op)

    def escaped(self, view: Facts, number: int) -> Fault:
        """For a returned buffer whose memory is gone."""
        result = f"result {self.views[number]}"
        if view["owner"][0] == "stack":
            return Fault(
                "stack-escape",
                f"{result} is stack memory of a function that has returned",
                None,
                _op(view["stack_op"]),
            )
        return self._about("use-after-free", f"{result} is a buffer that was freed", None, view["block"])

    def _block(self, block: Facts) -> str:
        if block["buffer"] is None or block["buffer"] >= len(self.buffers):
            return f"a buffer of {block['size']} bytes"
        return f"argument {self.buffers[block['buffer']]} ({block['size']} bytes)"

    @staticmethod
    def _about(kind: FaultKind, message: str, op: int | None, block: Facts) -> Fault:
        return Fault(kind, message, op, _op(block["allocated"]), _op(block["freed"]))
