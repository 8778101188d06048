"""A triage without its weights and inputs. A public report is drawn from this copy, never from the original.

Every array becomes blank and every text goes through `Literals`, so a new field is safe without a word here.
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import singledispatchmethod
from itertools import takewhile
from typing import Any

import numpy as np

from workbench.execute.model import Run
from workbench.ir.constants import Constants
from workbench.ir.locations import FilePosition
from workbench.ir.snapshot import Snapshot, Structure
from workbench.localize.explain.crash_output import COMPLAINT
from workbench.localize.model import Mismatch, StageCheck, Triage
from workbench.localize.oracle.inputs import GIVEN
from workbench.toolchain.model import Diagnostic, Pass, Source, ToolchainInfo, ToolchainSpec
from workbench.trace.model import Stage
from workbench.variants.model import Measured, Variant
from workbench.views.literals import Literals, without_floats

LEFT_OUT = "Left out, since it may show weights or inputs."


def public(triage: Triage) -> Triage:
    copied: Triage = Copier([triage]).copy(triage)
    return copied


def public_comparison(measured: Measured) -> Measured:
    copied: Measured = Copier([each.triage for each in measured.variants if each.triage]).copy(measured)
    return copied


class Copier:
    def __init__(self, triages: Sequence[Triage]) -> None:
        modules = [list(dict.fromkeys(s.ir for s in each.trace.stages if s.ir)) for each in triages]
        self._literals = Literals(
            [each[0].text for each in modules if each], [ir.text for each in modules for ir in each]
        )
        given = list(filter(_has_own_values, triages))
        #: Whether the runs saw data that is withheld. Any value that they made may then give it away.
        self.hides_values = self._literals.withheld or not triages or bool(given)
        self._hides_integers = self._literals.withholds_integers or any(
            array.dtype.kind in "iu" for each in given for array in each.inputs
        )
        self._modules: dict[Snapshot, Snapshot] = {}
        self._latest_ir = self._module(modules[0][0]).text if modules and modules[0] else ""
        #: What our sentences quote of the runs, and the same without values.
        self._quotes: dict[str, str] = {}
        for triage in triages if self.hides_values else ():
            self._quotes |= {quote: safe for quote, safe in self._quoted(triage) if quote}
        self._quotes = dict(sorted(self._quotes.items(), key=lambda pair: -len(pair[0])))

    def _quoted(self, triage: Triage) -> Iterator[tuple[str, str]]:
        def foreign(text: str) -> tuple[str, str]:
            return text, self._literals.in_output(text, self._latest_ir)

        runs = [check.run for check in triage.checks if check.run]
        for fault in filter(
            None, (triage.finding.fault, *(each for r in runs for each in (r.fault, r.latent)))
        ):
            # The message of an assertion is in the words of the program, or of the user's runtime.
            is_foreign = self._hides_integers or fault.kind == "assertion"
            yield foreign(fault.message) if is_foreign else (fault.message, without_floats(fault.message))
        yield from (foreign(run.reason.rstrip(".")) for run in runs if run.obstacle == "outside")
        for each in triage.finding.mismatches:
            yield each.description.rstrip("."), _outline(each).rstrip(".")
        stage = triage.trace.failed
        # A verifier speaks of types and positions. What a pass says as it fails is of no known form.
        if stage and stage.status != "verifier" and self._literals.withheld:
            said = [each.message.strip() for each in stage.diagnostics if each.severity == "error"]
            for text in (*said, *COMPLAINT.findall(stage.stderr), stage.ending.partition(": ")[2]):
                yield from map(foreign, (text, _start_in(text, triage.finding.summary).rstrip(". ")))

    def copy(self, value: Any) -> Any:
        return self._copy(value) if self.hides_values else value

    @singledispatchmethod
    def _copy(self, value: object) -> Any:
        return (
            self._fields(value) if dataclasses.is_dataclass(value) and not isinstance(value, type) else value
        )

    def _fields(self, value: Any, /, **own: object) -> Any:
        names = [field.name for field in dataclasses.fields(value) if field.init and field.name not in own]
        return replace(value, **{name: self._copy(getattr(value, name)) for name in names}, **own)

    @_copy.register(tuple)
    @_copy.register(list)
    def _sequence(self, value: Any) -> Any:
        return getattr(value, "_make", type(value))(map(self._copy, value))

    @_copy.register(Mapping)
    def _mapping(self, value: Mapping[Any, Any]) -> Any:
        return {key: self._copy(item) for key, item in value.items()}

    @_copy.register(np.ndarray)
    def _array(self, value: Any) -> Any:
        return np.broadcast_to(np.zeros((), value.dtype), value.shape)

    @_copy.register
    def _text(self, value: str) -> str:
        for quote, safe in self._quotes.items():
            value = value.replace(quote, safe)
        return self._literals.in_sentence(value)

    @_copy.register
    def _as_typed(self, value: Pass | ToolchainSpec | ToolchainInfo | FilePosition) -> object:
        return value

    @_copy.register
    def _source(self, value: Source) -> Source:
        return Source("", value.name)

    @_copy.register
    def _module(self, value: Snapshot) -> Snapshot:
        def structure() -> Structure | None:
            found = value.structure
            return found and replace(found, generic=self._literals.in_ir(found.generic))

        if self._literals.withheld and value not in self._modules:
            self._modules[value] = Snapshot(self._literals.in_ir(value.text), Constants(), structure)
        return self._modules.get(value, value)

    @_copy.register
    def _stage(self, value: Stage) -> Any:
        if not self._literals.withheld:  # A pass never sees the inputs.
            return value
        if value.ir:
            self._latest_ir = self._module(value.ir).text
        return self._fields(value, stderr=self._literals.in_output(value.stderr, self._latest_ir))

    @_copy.register
    def _diagnostic(self, value: Diagnostic) -> Any:
        if value.severity in ("error", "note"):
            return self._fields(value)
        return self._fields(value, message=self._literals.in_output(value.message, self._latest_ir))

    @_copy.register
    def _run(self, value: Run) -> Any:
        return self._fields(value, printed=value.printed and LEFT_OUT)

    @_copy.register
    def _check(self, value: StageCheck) -> Any:
        if value.mark == "wrong":
            return self._fields(value, detail=self._quotes.get(value.detail, "its outputs are wrong"))
        return self._fields(value)

    @_copy.register
    def _variant(self, value: Variant) -> Any:
        if value.state != "wrong":
            return self._fields(value)
        finding = value.triage and value.triage.finding
        if finding and finding.verdict not in ("ok", "inconclusive"):
            return self._fields(value, problem=self._text(finding.summary))
        return self._fields(value, problem="Its outputs are wrong.")


def _start_in(text: str, sentence: str) -> str:
    """As much of `text` as the sentence quotes."""
    at = sentence.find(text.partition("\n")[0][:40].rstrip(". "))
    pairs = zip(text, sentence[at:] if at >= 0 else "", strict=False)
    return "".join(own for own, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _has_own_values(triage: Triage) -> bool:
    checks = triage.job.checks
    return bool(checks.inputs or checks.expect or (triage.inputs and triage.input_set == GIVEN))


def _outline(mismatch: Mismatch) -> str:
    return (
        mismatch.outline
        or f"{mismatch.output.capitalize()} is wrong in {mismatch.wrong} of {mismatch.total} places."
    )
