"""The report: the viewer, and its answers about one triage, in one HTML file that needs no network."""

import base64
import io
import zlib
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.localize.model import Triage
from workbench.outputs import check_outputs, replacing, write_text
from workbench.trace.dumps.snapshots import read_together
from workbench.views import assets
from workbench.views.answers import Answers
from workbench.views.arrays import ArrayPair
from workbench.views.excerpt import culprit_diff, excerpt_html
from workbench.views.literals import HIDDEN
from workbench.views.markdown import markdown, wants_markdown
from workbench.views.overview import opening_stage, text_owners
from workbench.views.privacy import Scrubber
from workbench.views.public import LEFT_OUT, Copier
from workbench.views.wire import Json, encode

_PAGE_SIZE = 2048
_FALLBACK_LINES = 200
#: So many modules get a structural diff and lineage. Of a trace with more, a third as many do.
_DETAILED = 300
#: The details of stages, and the text of the other modules, go into payloads of so many stages.
_BATCH = 200
#: The heat maps hold so many elements of one array, and so many bytes in all.
_ELEMENTS, _ARRAY_BYTES = 128 * 128, 200_000
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"
_NO_SCRIPTS = (
    "Scripts are off, so this is only an excerpt. In JupyterLab, press \u201cTrust HTML\u201d above. "
    "From a preview, download the file and open it in a browser."
)
_PAGE_STYLE = """
html { color-scheme: light dark; }
body { margin: 0; font: 14px/1.45 system-ui, sans-serif; }
main > article { margin: 16px; }
main > .wb { height: 100vh; border: 0; border-radius: 0; color-scheme: light dark; }
main > .wb .wb-body { flex: 1; height: auto; resize: none; }
"""

#: The viewer's question, and the answer.
Entry = tuple[tuple[object, ...], object]


def write_report(triage: Triage, path: Path, *, include_data: bool = False) -> None:
    """Weights and inputs go in only with `include_data`, as files to download. A `.md` file gets Markdown."""
    check_outputs({"report": path}, [triage.trace.input_name])
    if wants_markdown(path):
        write_text(path, markdown(triage, include_data=include_data))
        return
    read_together(
        (triage.trace.stages[stage].ir for stage in sorted(_detailed_stages(triage))), all_needed=True
    )
    copier = None if include_data else Copier([triage])
    arrays = _outputs(triage, bool(copier and copier.hides_values))
    triage, answers, scrub = copier.copy(triage) if copier else triage, Answers(_PAGE_SIZE), Scrubber()
    answers.add(0, triage)
    finding = triage.finding
    if not include_data:  # Or the report would hold the model's whole source.
        quoted = {place.origin: place.code for place in finding.places}
        answers.quote = lambda origin: quoted.get(origin, "")
    lines = culprit_diff(triage, _FALLBACK_LINES, scrub.text, answers.lineage(0))
    title = f"{finding.verdict}: {finding.culprit.name if finding.culprit else Path(triage.trace.input_name).name}"
    with replacing(Path(path)) as scratch, scratch.open("w", encoding="utf-8", errors="replace") as file:
        file.write(
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n<link rel="icon" href="data:,">\n'
            f"<title>{escape(title)}</title>\n<style>{assets.style()}{_PAGE_STYLE}</style>\n"
            f"<main><article>\n<p><i>{_NO_SCRIPTS}</i></p>\n{excerpt_html(triage, lines, scrub.text)}\n"
            f"<p>{escape(scrub.text(str(triage.trace.toolchain)))}. "
            f"With scripts on: {_contents(triage, include_data)}</p>\n</article></main>\n"
        )
        for question, answer in chain(_entries(triage, answers, include_data), arrays):
            packed = zlib.compress(encode(scrub.all(answer), _base64).encode(), 7)
            key = "/".join(
                "" if part is None else str(part).lower() if part is False else str(part) for part in question
            )
            file.write(
                f'<script type="application/octet-stream" id="{escape(key)}">{_base64(packed)}</script>\n'
            )
        file.write(f'<script type="module">{assets.script("report")}</script>\n</html>\n')


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _contents(triage: Triage, include_data: bool) -> str:
    data = (
        "It also holds the module with its weights, and the inputs."
        if include_data
        else "It leaves out the inputs, large constants such as weights, and the numbers that come from either."
    )
    is_long = len({stage.ir for stage in triage.trace.stages if stage.ir}) > _DETAILED
    extent = (
        f" (for the {_DETAILED // 3} modules nearest to the finding; others are compared line by line)"
        * is_long
    )
    return (
        f"This report holds the IR of {len(triage.trace.stages)} stages with their diffs and lineage{extent}, "
        f"one graph, and a bounded part of the outputs. {data} Home and temporary folders are not named."
    )


def _entries(triage: Triage, answers: Answers, include_data: bool) -> Iterator[Entry]:
    def ask(kind: str, *args: Any) -> Entry:
        return (kind, 0, *args), getattr(answers, kind)(0, *args)

    files = _files(triage) if include_data else {}
    overview = answers.overview(0)
    overview["about"].append(("Contents", _contents(triage, include_data)))
    opening, owners = opening_stage(triage), text_owners(triage.trace)
    yield ("overview", 0), overview | {"opening": opening, "files": list(files)}
    yield ("sizes",), {"batch": _BATCH, "page": _PAGE_SIZE}
    for name, data in files.items():
        yield ("file", name), np.frombuffer(data, np.uint8)
    yield ask("sources")
    detailed = _detailed_stages(triage)
    for first in range(0, len(owners), _BATCH):
        batch = [
            {"stage": answers.stage(0, stage)}
            | (_as_text(answers, stage) if owner == stage and stage not in detailed else {})
            for stage, owner in enumerate(owners[first : first + _BATCH], first)
        ]
        yield ("stages", first // _BATCH), batch
    for stage in sorted(detailed):
        yield from (ask(kind, stage) for kind in ("length", "summary", "functions", "ops", "links"))
        yield from (ask("page", stage, page) for page in range(answers.length(0, stage) // _PAGE_SIZE + 1))
        if (base := answers.previous(0, stage)) is not None:
            pair = (stage, 0, base, False)
            yield ask("diff", *pair)
            yield from (ask("marks", *pair, *page) for page in answers.packed(0, *pair).marks)
    drawn = owners[opening] if owners[opening] is not None else answers.previous(0, opening)
    if drawn is not None and answers.module(0, drawn).tree:
        focus = next(
            (place.ref.op for place in triage.finding.places if owners[place.ref.stage] == drawn), None
        )
        with suppress(WorkbenchError):  # A graph that Graphviz gives up on is no reason to write no report.
            yield ("graph", 0, drawn), answers.graph(0, drawn, focus, None, False)


def _detailed_stages(triage: Triage) -> set[int]:
    """The modules that the finding points at, and those nearest to the stage that opens."""
    opening, owners = opening_stage(triage), text_owners(triage.trace)
    own = [stage for stage, owner in enumerate(owners) if owner == stage]
    shown = {owners[stage] for stage in (0, opening, *(place.ref.stage for place in triage.finding.places))}
    nearest = sorted(own, key=lambda stage: (stage not in shown, abs(stage - opening)))
    return set(nearest if len(own) <= _DETAILED else nearest[: _DETAILED // 3])


def _as_text(answers: Answers, stage: int) -> Json:
    return {
        "text": answers.module(0, stage).text.removesuffix("\n"),
        "functions": answers.functions(0, stage),
    }


def _outputs(triage: Triage, hides_values: bool) -> Iterator[Entry]:
    """Nearest to the culprit first, until the budget for elements is spent."""
    opening, budget, answers = opening_stage(triage), _ARRAY_BYTES, Answers(_PAGE_SIZE)
    answers.add(0, triage)
    ran = [stage for stage, check in enumerate(triage.checks) if check.run]
    if not triage.finding.culprit and not triage.finding.suspects:
        opening = len(triage.checks)
    for stage in sorted(ran, key=lambda stage: abs(stage - opening)):
        infos: list[Json] = []
        for pair in answers.pairs(0, stage, None):
            shown, info = _without_values(pair) if hides_values else (pair, pair.info)
            infos.append(info)
            if shown:
                centre = info["worst"][0]["index"] if info["worst"] else [0] * pair.actual.ndim
                block = shown.block_around(centre, _ELEMENTS)
                if (size := block["actual"].nbytes * (1 + shown.compared)) <= budget:
                    budget -= size
                    yield ("block", 0, stage, None, shown.name), block
        yield ("arrays", 0, stage, None), infos
    culprit = triage.finding.culprit
    if culprit and triage.checks[culprit.stage].mark == "wrong" and not triage.recorded:
        with suppress(WorkbenchError):  # The input has no layers, or their values cannot be followed.
            digits = 1 if hides_values else 17
            rows = answers.layers(0, culprit.stage)
            shown_rows = [row | {"code": "", "error": float(f"{row['error']:.{digits}g}")} for row in rows]
            yield ("layers", 0, culprit.stage), shown_rows


def _without_values(pair: ArrayPair) -> tuple[ArrayPair | None, Json]:
    if not pair.compared:
        return None, pair.info | {"facts": LEFT_OUT, "low": 0, "high": 0}
    errors = pair.errors_only()
    worst = [
        {
            "index": each["index"],
            "expected": HIDDEN,
            "actual": HIDDEN,
            "difference": f"{float(each['difference']):.1g}",
        }
        for each in pair.info["worst"]
    ]
    facts = (
        f"{pair.info['facts']} Each error is shown as the nearest power of ten. The values need include_data."
    )
    return errors, errors.info | {"label": "Error", "facts": facts, "worst": worst}


def _files(triage: Triage) -> dict[str, bytes]:
    files = {}
    if ir := triage.trace.stages[0].ir:
        files["input.mlir"] = Scrubber().text(ir.source()).encode(errors="replace")
    if triage.inputs:
        archive = io.BytesIO()
        np.savez(archive, *triage.inputs)
        files["inputs.npz"] = archive.getvalue()
    return files
