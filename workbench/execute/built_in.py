"""The executors that every triage has."""

from dataclasses import replace

from workbench.execute.executor import Abilities, Call
from workbench.execute.jit.compiler import Compiler, Unit
from workbench.execute.model import Run, Unsupported
from workbench.monitor import Monitor


class Interpreter:
    name, title = "interpreter", "the interpreter"

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    @property
    def abilities(self) -> Abilities:
        from workbench.execute.interpreter import has_user_rules

        return Abilities(
            independent=True, sees_undefined=True, sees_values=True, repeatable=not has_user_rules(), pace=1
        )

    def run(self, call: Call) -> Run:
        from workbench.execute.interpreter import DEFAULT_STEPS, interpret

        return interpret(
            call.ir,
            call.signature.entry,
            call.arguments,
            call.options,
            monitor=self._monitor,
            widen=call.wide,
            nudge=call.nudge,
            steps=call.options.steps or DEFAULT_STEPS,
            signature=call.signature,
        )

    def close(self) -> None:
        pass


class Jit:
    """With `alternative`, through the second reference lowering."""

    name, title = "jit", "the JIT"
    _ABILITIES = Abilities(fills_memory=True, threads=True, repeatable=True, pace=100)

    def __init__(self, compiler: Compiler, alternative: bool = False) -> None:
        self._compiler, self.alternative = compiler, alternative
        self.abilities = replace(self._ABILITIES, reserve=alternative)

    def run(self, call: Call) -> Run:
        if not call.options.compiles:
            raise Unsupported("no lowering here takes this module", obstacle="failure")
        unit = Unit.of(call.ir, [call.signature.entry], call.options, self.alternative)
        return self._compiler.run(unit, call.signature, call.arguments, call.options)

    def close(self) -> None:
        self._compiler.close()
