"""Which passes may run when the pipeline came out of a stranger's bundle."""

import re
from collections.abc import Iterable

from workbench.errors import WorkbenchError
from workbench.localize.model import Job
from workbench.toolchain.model import Pass

#: They interpret a script, or start other programs, whatever their options are.
_REACHES_OUT = re.compile(
    r"transform-(?:dialect-)?interp[\w-]*|transform-preload[\w-]*|gpu-module-to-binary|gpu-lower-to-[\w-]+"
    r"|(?<![\w-])(?:python|transform)(?=\s*\{)"
)
_OPTION = re.compile(r"(?<![\w.$-])([\w.$-]+)\s*=(?![\s})]|$)((?:true|false)(?![^\s})]))?")
#: An option with such a name takes a file, even one that is called "true".
_FILE_WORD = re.compile(r"(?i:(?<!pro)file|path|folder|director|dir\b|toolkit|\bout(?:put)?$|\bto$)|^[lo]$")
#: An option with such a name may, unless it is a switch.
_TOOL_WORD = re.compile(r"\blibs?\b|librar|\btool\b|plugin|dump|\bopts\b|cmd|command|\bscript|\bspec$", re.I)
_PATH = re.compile(r"[/\\~]|\w\.(?:mlir|mlirbc|ll|bc|so|dll|dylib|o|a|py|txt|json|yaml|log|dot|bin|irpa)\b")


class NeedsTrust(WorkbenchError):
    """A bundle asks for something that only `--trust` allows."""


def objection(pipeline: str) -> str | None:
    """Why a textual pipeline needs trust, as a predicate. It looks inside nested pipelines too."""
    text = re.sub(r"""["']""", "", pipeline)
    if found := _REACHES_OUT.search(text):
        return f"can read files or start programs, through {found[0]}"
    for option, switch in _OPTION.findall(text):
        words = option.replace("_", "-")
        if _FILE_WORD.search(words) or (not switch and _TOOL_WORD.search(words)):
            return f"names a file or a tool in its option {option}"
    return "has a path among its options" if _PATH.search(text) else None


def require_trust(job: Job, passes: Iterable[Pass]) -> None:
    """Raise NeedsTrust if the job is not trusted and one of the passes can do more than change IR."""
    for step in () if job.checks.run.trusted else passes:
        scripted = {"python": "is Python code", "transform": "is a transform schedule, which can name files"}
        if why := scripted.get(step.kind) or objection(str(step)):
            raise NeedsTrust(
                f"The bundle's pass {step.name[:80]!r} {why}. If you trust whoever made the bundle, "
                "add --trust, or trust=True."
            )
