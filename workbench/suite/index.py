"""The HTML index of a sweep, which links to the report and the bundle of each finding."""

import os
from html import escape
from pathlib import Path
from urllib.parse import quote

from workbench import outputs
from workbench.errors import WorkbenchError
from workbench.suite.model import Result, Sweep
from workbench.suite.wording import Table, headline, tables
from workbench.views.privacy import Scrubber

_NAME = "index.html"
_START = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>workbench check</title>
"""
_HEAD = """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
html { color-scheme: light dark; }
body { max-width: 1100px; margin: 24px auto; padding: 0 16px; font: 14px/1.45 system-ui, sans-serif; }
h1 { font-size: 20px; }
h2, summary { font-size: 15px; font-weight: 600; margin: 20px 0 6px; }
.new { color: #e0473d; }
table { border-collapse: collapse; width: 100%; }
th, td { border-top: 1px solid #8884; padding: 4px 12px 4px 0; text-align: left; vertical-align: top; }
td { overflow-wrap: anywhere; }
td:has(a) { white-space: nowrap; }
</style>
"""


def findings_folder(folder: Path) -> Path:
    """Where this sweep's reports go. Those of earlier sweeps stay, and an index that is not ours is refused."""
    index = folder / _NAME
    try:
        folder.mkdir(parents=True, exist_ok=True)
        is_foreign = index.exists() and not index.read_bytes().startswith(_START.encode())
    except OSError as error:
        raise WorkbenchError(
            f"Cannot write into {folder}: {error.strerror}. Choose another folder."
        ) from None
    if is_foreign:
        raise WorkbenchError(
            f"{index} is not the index of a sweep, and would be replaced. Choose another folder."
        )
    outputs.check_outputs({"report": index})
    return outputs.unused(folder, "findings", "")


def write_index(sweep: Sweep, folder: Path) -> Path:
    scrub = Scrubber().text

    def text(words: str) -> str:
        return escape(scrub(words))

    def finding(result: Result) -> str:
        links = [
            f'<a href="{quote(os.fsencode(Path(os.path.relpath(path, folder)).as_posix()))}">{label}</a>'
            for label, path in (("report", result.report), ("bundle", result.bundle))
            if path
        ]
        name = result.name + ("" if sweep.is_new(result) else " (known)")
        return f"<tr><td>{text(name)}<td>{text(result.summary)}<td>{' '.join(links)}"

    def folded(table: Table, is_open: bool) -> str:
        rows = "".join(f"\n<tr>{''.join(f'<td>{text(cell)}' for cell in row)}" for row in table.rows)
        return (
            f"<details{' open' * is_open}><summary>{table.title} ({len(table.rows)})</summary>"
            f"<table><tr>{''.join(f'<th>{cell}' for cell in table.head)}{rows}</table></details>"
        )

    parts = [f"<h1>{text(headline(sweep))}</h1>"]
    for cause, group in sweep.causes.items():
        tone = ' class="new"' * sweep.is_new(group[0])
        parts.append(f"<h2{tone}>{text(cause)}</h2><table>{''.join(map(finding, group))}</table>")
    parts += [folded(table, not at) for at, table in enumerate(tables(sweep))]
    outputs.write_text(folder / _NAME, _START + _HEAD + "\n".join(parts) + "\n</html>\n")
    return folder / _NAME
