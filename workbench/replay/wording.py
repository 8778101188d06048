"""A replay as text, and as the keys that it adds to `--json`."""

from collections import Counter
from typing import Any

from workbench.localize.model import Triage
from workbench.replay.rerun import WORDS, Replayed
from workbench.views.as_json import triage_json
from workbench.views.text import printable, triage_text


def brief(triage: Triage) -> str:
    """Such as "miscompile in pass 3, affine-loop-tile"."""
    culprit = triage.finding.culprit
    return triage.finding.verdict + (f" in pass {culprit.stage}, {culprit.name}" if culprit else "")


def headline(replayed: Replayed) -> str:
    then, now, finding = brief(replayed.saved), brief(replayed.triage), replayed.triage.finding
    sentence = {
        "reproduced": f"{now}, as it was saved.",
        "fixed": f"it was {then}, and now every check holds.",
        "changed": f"it was {then}, and is now {now}.",
        "unavailable": f"it was {then}. {finding.summary}",
    }[replayed.word]
    return f"{replayed.word}: {sentence}"


def replay_text(replayed: Replayed) -> str:
    """The new triage, what differs from the saved one, and last the word."""
    nothing_ran = replayed.word == "unavailable" and len(replayed.triage.trace.stages) == 1
    sections = [] if nothing_ran else [triage_text(replayed.triage)]
    if replayed.difference:
        stage, how = replayed.difference
        name = replayed.saved.trace.stages[stage].name
        sections.append(f"Stage {stage}, {name}, is the first that is not as it was saved.\n{how}")
    if replayed.environment:
        rows = (f"  {name}: {then} -> {now}" for name, (then, now) in replayed.environment.items())
        sections.append("\n".join(["Between then and now:", *rows]))
    last = [*(f"note: {note}" for note in replayed.notes), *_runs(replayed), headline(replayed)]
    return printable("\n\n".join([*sections, "\n".join(last)]))


def _runs(replayed: Replayed) -> list[str]:
    total = sum(replayed.runs.values())
    if total == 1:
        return []
    counts = ", ".join(f"{replayed.runs[word]} {word}" for word in WORDS if word in replayed.runs)
    if replayed.unsteady is not None:
        cause = f"The passes do not give the same IR each time, first at stage {replayed.unsteady}."
    elif len(replayed.runs) > 1:
        cause = "The IR is the same each time, so it is the compiled code that varies."
    else:
        cause = "The IR is the same each time."
    return [f"Of {total} runs: {counts}. {cause}"]


def replay_json(replayed: Replayed) -> dict[str, Any]:
    saved, difference = triage_json(replayed.saved), replayed.difference
    found = triage_json(replayed.triage)
    found["notes"] += [
        {"topic": "replay", "text": note, "stage": None, "detail": ""} for note in replayed.notes
    ]
    return {
        "replay": replayed.word,
        **found,
        "saved": {key: saved[key] for key in ("verdict", "culprit", "summary", "toolchain")},
        "first_difference": difference and {"stage": difference[0], "text": difference[1]},
        "environment": {
            name: {"saved": then, "now": now} for name, (then, now) in replayed.environment.items()
        },
        "runs": dict(replayed.runs),
        "unsteady_stage": replayed.unsteady,
    }


def replay_table(rows: list[dict[str, Any]]) -> str:
    """Each row is `replay_json` or an "error", with the name of its "bundle"."""

    def said(finding: dict[str, Any]) -> str:
        return str(finding["verdict"]) + (f" in {finding['culprit']['pass']}" if finding["culprit"] else "")

    table, remarks = [("bundle", "replay", "saved", "now")], []
    for row in rows:
        name = row["bundle"]
        if "error" in row:
            table.append((name, "error", "", ""))
            remarks.append(row["error"])
            continue
        total = sum(row["runs"].values())
        word = row["replay"] + (f" {row['runs'][row['replay']]}/{total}" if total > 1 else "")
        table.append((name, word, said(row["saved"]), said(row)))
        remarks += [f"{name}: {row['summary']}"] if row["replay"] == "unavailable" else []
        remarks += [f"{name}: {note['text']}" for note in row["notes"] if note["topic"] == "replay"]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
    counts = Counter(row.get("replay", "error") for row in rows)
    summary = ", ".join(f"{counts[word]} {word}" for word in (*WORDS, "error") if counts[word])
    return printable("\n\n".join(filter(None, ["\n".join(lines), "\n".join(remarks), summary])))
