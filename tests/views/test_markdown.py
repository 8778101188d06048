import re
import shlex
import subprocess
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

import workbench as wb
from tests.browser.samples import LOOPS, hostile_case
from tests.support import program, snapshot
from workbench.ir.snapshot import Snapshot
from workbench.localize.model import Culprit, Finding, Note
from workbench.views.markdown import LIMIT, markdown
from workbench.views.overview import about


@pytest.fixture(scope="module")
def blamed():
    """A sound pass with the blame put on it, since only the words are at test here."""
    case = wb.triage(LOOPS, "cse, func.func(affine-loop-unroll{unroll-factor=2})", opt=program("mlir-opt-22"))
    return replace(
        case.triage, finding=Finding("miscompile", "In @main, #1.", Culprit(2, "affine-loop-unroll"))
    )


def test_the_command_and_the_module_in_it_reproduce_the_pass(blamed, tmp_path):
    text, spec = markdown(blamed), blamed.job.toolchain
    blocks = {token.info: token.content for token in MarkdownIt().parse(text) if token.type == "fence"}
    (tmp_path / "before.mlir").write_text(blocks["mlir"])
    after = subprocess.run(
        shlex.split(blocks["sh"]), cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert snapshot(after.stdout, spec).text == blamed.trace.stages[2].ir.text
    assert re.search(r"^\+ .*step 2", blocks["diff"], re.M)
    assert "In `@main`, `#1`." in text


@pytest.mark.parametrize("filler", ["*", "`", "\N{GRINNING FACE}"])
def test_it_stays_within_githubs_limit(blamed, filler):
    long = filler * 100_000
    stages = list(blamed.trace.stages)
    stages[2] = replace(stages[2], stderr=long)
    finding = replace(blamed.finding, summary=long, evidence=(long,) * 50, unchecked=(long,) * 50)
    notes = (Note("rewrite", long, detail=long),) * 50
    text = markdown(
        replace(blamed, finding=finding, notes=notes, trace=replace(blamed.trace, stages=tuple(stages)))
    )
    assert len(text.encode("utf-16-le")) // 2 <= LIMIT


def test_a_module_too_large_to_show_is_named_instead(blamed):
    first, *rest = blamed.trace.stages
    large = Snapshot(first.ir.text + "// filler\n" * 10_000, first.ir.constants)
    stages = (first, replace(rest[0], ir=large), rest[1])
    text = markdown(replace(blamed, trace=replace(blamed.trace, stages=stages)))
    assert len(text) <= LIMIT and "case.stages[2].command()" in text


def test_markup_stays_text(tmp_path):
    html = MarkdownIt().render(hostile_case(tmp_path).markdown())
    assert "&lt;img src=x" in html
    assert "<img" not in html and "</script" not in html and "<b>" not in html


def test_the_replay_command_names_the_compiler(blamed):
    words = shlex.split(dict(about(blamed))["Replay"], comments=True)
    assert words == ["workbench", "replay", "bug.zip", "--opt", "mlir-opt-22"]
