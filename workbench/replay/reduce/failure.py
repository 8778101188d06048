"""What makes two failures the same one, while the module changes under them."""

import re
from dataclasses import dataclass

from workbench.localize.explain.crash_output import COMPLAINT
from workbench.localize.model import Triage, Verdict
from workbench.trace.model import Stage

_FRAME = re.compile(r"^ *#?\d+ +(?:\S+ +)?0x[0-9a-f]+ (?:(?!llvm::sys::)([A-Za-z_(][\w:~ )]*)\()?", re.M)
_TYPE = re.compile(r"[!#]?[\w.]+<[^<>]*>")
_DETAIL = re.compile(r"[%@^][\w$.#-]+|\b0x\w+|-?\d+|\?|\bindex\b|\b(?:[su]?i|b?f)\d+\b")
#: So many of the named frames at the top of a stack must agree.
_FRAMES = 3


@dataclass(frozen=True)
class Failure:
    verdict: Verdict
    #: The name of the pass to blame. Empty where there is none.
    culprit: str
    #: The error without its names, types and numbers; the place of a crash; or the kind of fault.
    mark: str

    @classmethod
    def of(cls, triage: Triage) -> "Failure":
        finding = triage.finding
        if failed := triage.trace.failed:
            return cls.of_stage(failed)
        wrong = "wrong" if any(check.mark == "wrong" for check in triage.checks) else ""
        return cls(
            finding.verdict,
            finding.culprit.name if finding.culprit else "",
            finding.fault.kind if finding.fault else wrong,
        )

    @classmethod
    def of_stage(cls, stage: Stage) -> "Failure":
        assert stage.status != "ok"
        if stage.status == "hang":
            mark = ""
        elif stage.status == "crash":
            said = COMPLAINT.search(stage.stderr)
            frames = [name for name in _FRAME.findall(stage.stderr) if name][:_FRAMES]
            mark = _general(said[0]) if said else " ".join([_general(stage.ending), *frames])
        else:
            error = next((d.message for d in stage.diagnostics if d.severity == "error"), "")
            mark = _general(error.strip().partition("\n")[0])
        return cls(stage.status if stage.index else "input-fault", stage.name if stage.index else "", mark)

    def matches(self, other: "Failure", *, any_crash: bool) -> bool:
        """The place of a crash by bad memory moves with the layout of the heap."""
        return self == other or (
            any_crash and self.verdict == "crash" and self.but_for_mark() == other.but_for_mark()
        )

    def but_for_mark(self) -> tuple[str, str]:
        return self.verdict, self.culprit


def _general(message: str) -> str:
    count = 1
    while count:
        message, count = _TYPE.subn("_", message)
    return re.sub(r"_(?:(?:, |x)_)+", "_", _DETAIL.sub("_", message))
