"""A triage as the text of an issue."""

import re
from pathlib import Path

from workbench.localize.model import Triage, origin_place
from workbench.views.excerpt import culprit_diff
from workbench.views.overview import about, culprit_pass, evidence, one_pass_command, opening_stage
from workbench.views.privacy import Scrubber
from workbench.views.public import public

#: The most characters that GitHub takes in a comment.
LIMIT = 65_536
_DIFF_LINES, _MOST_NOTES = 50, 3
_LONGEST_SENTENCE, _LONGEST_BLOCK, _MOST_BULLETS = 400, 3000, 10
# In a code span GitHub makes no mention of "@main", and no link to an issue of "#1".
_WORD = re.compile(r"(?P<name>(?<![\w`])[@#][\w$.-]*\w)|[\\`*_\[\]<>&|~$]")


def wants_markdown(path: Path) -> bool:
    """Whether a report of this name is Markdown, and not HTML."""
    return path.suffix.lower() == ".md"


def markdown(triage: Triage, *, include_data: bool = False) -> str:
    triage = triage if include_data else public(triage)
    scrub, finding = Scrubber().text, triage.finding

    def prose(text: str) -> str:
        return as_prose(scrub(text))

    def block(text: str, language: str = "") -> str:
        return fenced(_cut(scrub(text), _LONGEST_BLOCK), language)

    facts = dict(about(triage))
    bullets = [
        *(
            f"{place.role.capitalize()}: {place.name}, stage {place.ref.stage}"
            + (f", line {place.line}" if place.line else "")
            + (f" ({place.source})" if place.source else "")
            for place in finding.places[:4]
        ),
        *evidence(finding)[:_MOST_BULLETS],
        *(f"Not checked: {text}" for text in finding.unchecked[:4]),
        *(
            f"{label}: {facts[label]}"
            for label in ("Toolchain", "Input", "Entry", "Inputs")
            if label in facts
        ),
    ]
    parts = [
        f"**{finding.verdict}:** {prose(finding.summary)}",
        "\n".join(f"- {prose(text)}" for text in bullets),
    ]
    if at := origin_place(finding):
        parts[1:1] = [f"In {prose(str(at.origin))}", *[block(at.code, "python")] * bool(at.code)]
    if step := culprit_pass(triage):
        if command := one_pass_command(triage):
            parts += ["To run the one pass without the workbench:", block(command, "sh")]
        else:
            parts.append(
                f"The pass is {prose(str(step))}, which `mlir-opt` does not have. A bundle holds it."
            )
    if lines := culprit_diff(triage, _DIFF_LINES, scrub):
        parts += [
            "What the pass did:" if step else f"Stage {opening_stage(triage)}:",
            fenced("\n".join(lines), "diff"),
        ]
    if stderr := triage.trace.stages[opening_stage(triage)].stderr:
        parts.append(folded("Output of the pass", block(stderr)))
    for note in triage.notes[:_MOST_NOTES]:
        parts += [f"Note: {prose(note.text)}", *[block(note.detail, "diff")] * bool(note.detail)]
    if "Pipeline" in facts:
        parts.append(folded("The whole pipeline", block(facts["Pipeline"])))
    if finding.culprit:
        parts.append(
            _module_before(triage, finding.culprit.stage, LIMIT - sum(_size(part) + 2 for part in parts) - 1)
        )
    return "\n\n".join(parts) + "\n"


def as_prose(text: str) -> str:
    """One line, in which nothing is markup."""
    line = " ".join(_cut(text, _LONGEST_SENTENCE).split())
    return _WORD.sub(lambda match: f"`{match[0]}`" if match["name"] else f"\\{match[0]}", line)


def _module_before(triage: Triage, stage: int, room: int) -> str:
    ir = next((each.ir for each in reversed(triage.trace.stages[:stage]) if each.ir), None)
    if ir is None:
        return "The log does not hold the module before the pass."
    text = Scrubber().text(ir.text)
    is_partial = "dense_resource<" in text or "__elided_" in text
    title = "before.mlir" + ", without the data of its large constants" * is_partial
    whole = folded(title, fenced(text.rstrip("\n"), "mlir"))
    advice = (
        f"`before.mlir` is too large to show. `--one-pass FOLDER` or `case.stages[{stage}].command()` "
        "writes it; attach it in a zip file."
    )
    return whole if _size(whole) <= room else advice


def _size(text: str) -> int:
    """As a browser counts characters."""
    return len(text.encode("utf-16-le", errors="replace")) // 2


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]} …"


def fenced(text: str, language: str) -> str:
    # The fence must outdo every run of backticks, so a very long run is cut.
    text = re.sub(r"`{64,}", "`" * 63 + "…", text)
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def folded(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{content}\n\n</details>"
