"""A sweep as tables of text, which the terminal and the HTML index both show; and as JSON and JUnit XML."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, get_args
from xml.etree import ElementTree

from workbench.localize.explain.wording import counted
from workbench.suite.model import Result, Standing, Sweep
from workbench.views.privacy import Scrubber
from workbench.views.text import printable

_MOST_ROWS, _MOST_BLOCKERS, _LONGEST_CELL = 12, 3, 200
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


@dataclass(frozen=True)
class Table:
    title: str
    head: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


def headline(sweep: Sweep) -> str:
    new, counts = sum(map(sweep.is_new, sweep.results)), Counter(each.standing for each in sweep.results)
    causes = sum(sweep.is_new(group[0]) for group in sweep.causes.values())
    start = {
        1: f"failed: {counted(new, 'new finding' if sweep.known else 'finding')} of {counted(causes, 'cause')}.",
        0: f"ok: no {'new ' * bool(sweep.known)}finding.",
        3: "inconclusive: no function was judged.",
    }[sweep.exit_code]
    parts = {
        "right": counts["right"],
        "known": len(sweep.known),
        "unchanged by the passes": counts["unchanged"],
        "undefined before any pass": counts["undefined"],
        "inconclusive": counts["inconclusive"],
        "skipped": counts["skipped"],
        "lost to an error of the workbench": counts["error"],
    }
    rest = ", ".join(f"{count} {words}" for words, count in parts.items() if count)
    return f"{start} {rest}." if rest else start


def tables(sweep: Sweep) -> list[Table]:
    """All but the findings."""

    def listed(title: str, standing: Standing) -> Table:
        return Table(
            title, ("test", "why"), [(each.name, _line(each.summary)) for each in sweep.of(standing)]
        )

    coverage = [
        (
            each.name,
            str(each.changed),
            str(each.judged),
            ", ".join(f"{op} ({count})" for op, count in list(each.blockers.items())[:_MOST_BLOCKERS]),
        )
        for each in sweep.coverage
    ]
    found = [
        Table("Functions by pass", ("pass", "changed", "judged", "ops in the way"), coverage),
        listed("Skipped", "skipped"),
        listed("Inconclusive", "inconclusive"),
        listed("Undefined before any pass", "undefined"),
        listed("Errors of the workbench", "error"),
        Table("Known, and not found this time", ("finding",), [(line,) for line in sweep.gone]),
    ]
    return [table for table in found if table.rows]


def _line(text: str) -> str:
    first = text.partition("\n")[0]
    return first if len(first) <= _LONGEST_CELL else f"{first[:_LONGEST_CELL]} ..."


def sweep_text(sweep: Sweep) -> str:
    parts = list(map(_table_text, tables(sweep)))
    for cause, group in reversed(sweep.causes.items()):
        lines = [f"  {each.name}{'' if sweep.is_new(each) else ' (known)'}" for each in group]
        parts.append("\n".join([cause, f"  {_line(group[0].summary)}", *lines]))
    return printable("\n\n".join([*parts, headline(sweep)]))


def _table_text(table: Table) -> str:
    rows = [table.head, *table.rows[:_MOST_ROWS]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    rest = len(table.rows) - _MOST_ROWS
    return "\n".join(
        [table.title, *lines, *[f"  and {rest} more, which --json and --html list"] * (rest > 0)]
    )


def sweep_json(sweep: Sweep) -> dict[str, Any]:
    """What `--json` prints. The keys are a promise; docs/guides/test-suite.md lists them."""
    return {
        "summary": headline(sweep),
        "counts": {standing: len(sweep.of(standing)) for standing in get_args(Standing)},
        "tests": [_result_json(each, each in sweep.known) for each in sweep.results],
        "causes": [
            {"cause": cause, "tests": [each.name for each in group]} for cause, group in sweep.causes.items()
        ],
        "passes": [{"pass": row.pop("name"), **row} for row in map(asdict, sweep.coverage)],
        "gone": list(sweep.gone),
    }


def _result_json(result: Result, is_known: bool) -> dict[str, Any]:
    own: dict[str, Any] = asdict(result.origin) | asdict(result)
    del own["origin"]
    culprit = {"stage": own.pop("culprit_stage"), "pass": result.culprit}
    return own | {"culprit": culprit if result.culprit else None, "known": is_known}


def sweep_junit(sweep: Sweep) -> str:
    suite = ElementTree.Element("testsuite", name="workbench check", tests=str(len(sweep.results)))
    scrub = Scrubber().text
    for result in sweep.results:
        name = result.name.removeprefix(result.origin.file).lstrip(": ") or "file"
        case = ElementTree.SubElement(
            suite, "testcase", classname=result.origin.file, name=name, time=f"{result.seconds:.3f}"
        )
        if result.verdict != "ok":
            tag = "failure" if sweep.is_new(result) else "error" if result.standing == "error" else "skipped"
            word = f"known {result.verdict}" if result in sweep.known else result.verdict
            summary = scrub(result.summary)
            outcome = ElementTree.SubElement(case, tag, message=f"{word}: {_line(summary)}")
            outcome.text = "\n".join(filter(None, (summary, result.report, result.bundle)))
    for tag, total in (("failure", "failures"), ("error", "errors"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"*/{tag}"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    return _NOT_XML.sub(
        "?", f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
    )
