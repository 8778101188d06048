"""The time from a key press to the drawn diff, for stages of 100,000 lines against stages of 1,000.

Each round opens a new view, so the browser has nothing cached. The kernel has worked out the diffs, as it
does in the background for the passes in sight; the time of that is given apart. Rounds of the two sizes
alternate. Also: the time of a frame while the list of a trace of 1,100 stages scrolls, against 40 stages.
"""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Locator, Page, sync_playwright

from tests.browser.harness import Lab, jupyter_lab, launch_chromium, settle, watched_page

SIZES = (1_000, 100_000)
ROUNDS = 5
GOAL = 2.0
#: The first two change a few lines in a hundred, and the last nearly every line.
PIPELINE = ("cse", "canonicalize", "convert-arith-to-llvm")

_STEP = """async (view, stage) => {
    const pane = view.querySelector(".wb-ir"), start = performance.now();
    const drawn = new Promise((done) => new MutationObserver((_, observer) => {
        if (pane.dataset.stage == stage && pane.ariaBusy == "false") observer.disconnect(), done();
    }).observe(pane, {attributes: true}));
    view.dispatchEvent(new KeyboardEvent("keydown", {key: "j"}));
    await drawn;
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    return performance.now() - start;
}"""
_SCROLL = """async (list) => {
    const times = [];
    for (let frame = 0; frame < 120; frame++) {
        const start = performance.now();
        list.scrollTop = (frame * 0.381 % 1) * (list.scrollHeight - list.clientHeight);
        await new Promise(requestAnimationFrame);
        times.push(performance.now() - start);
    }
    return times;
}"""


def module(lines: int) -> str:
    """Functions of 100 lines, each with one duplicate op and one that folds."""
    chain = "".join(f"  %v{i + 1} = arith.{('muli', 'addi')[i % 2]} %v{i}, %y : i32\n" for i in range(92))
    body = (
        f"(%v0: i32, %y: i32) -> i32 {{\n{chain}  %zero = arith.constant 0 : i32\n"
        "  %a = arith.xori %v92, %v0 : i32\n  %b = arith.xori %v92, %v0 : i32\n"
        "  %c = arith.muli %a, %b : i32\n  %d = arith.addi %c, %zero : i32\n  return %d : i32\n}\n"
    )
    return "".join(f"func.func @f{index}{body}" for index in range(lines // 100))


def steps(view: Locator) -> list[float]:
    settle(view, 0)
    view.locator(".wb-passes[aria-busy=false]").wait_for(timeout=0)
    return [view.evaluate(_STEP, stage) for stage in range(1, len(PIPELINE) + 1)]


def prepare(lab: Lab, lines: int) -> None:
    (lab.root / f"{lines}.mlir").write_text(module(lines))
    lab.python(
        "from workbench.localize.job.jobs import make_job; from workbench.localize.triage import run_job\n"
        "from workbench.monitor import Monitor\n"
        f"w{lines} = CaseView(run_job(make_job('{lines}.mlir', {PIPELINE}, execute=False, timeout=600), Monitor()))"
    )
    start = time.monotonic()
    lab.show(f"w{lines}").locator(".wb-passes[aria-busy=false]").wait_for(timeout=0)
    print(f"{lines:,} lines: all {len(PIPELINE)} diffs are ready after {time.monotonic() - start:.1f} s")
    lab.python(f"wb.Case(w{lines}.triage).report('{lines}.html')")


def in_widget(lab: Lab, lines: int) -> list[float]:
    return steps(lab.show(f"w{lines}.stage = 0; w{lines}"))


def in_report(page: Page, path: Path) -> list[float]:
    page.goto("about:blank")
    page.goto(path.as_uri())
    return steps(page.locator(".wb"))


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        sync_playwright() as playwright,
        launch_chromium(playwright, shutil.which("chromium")) as browser,
        jupyter_lab(browser, Path(folder)) as lab,
    ):
        for lines in SIZES:
            prepare(lab, lines)
        page, _ = watched_page(browser)
        ratios = []
        for name, measure in [
            ("widget", lambda lines: in_widget(lab, lines)),
            ("report", lambda lines: in_report(page, lab.root / f"{lines}.html")),
        ]:
            rounds = [[sum(measure(lines)) / len(PIPELINE) for lines in SIZES] for _ in range(ROUNDS)]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            ratios.append(large / small)
            print(f"{name}: a step takes {small:.0f} ms and {large:.0f} ms, ratio {large / small:.2f}")
        for stages in (40, 1100):
            lab.python(f"wb.triage(long_log(Path('long.log'), {stages})).report('long.html')")
            page.goto("about:blank")
            page.goto((lab.root / "long.html").as_uri())
            times = page.locator(".wb-passes").evaluate(_SCROLL)
            print(f"{stages:,} stages: a frame of scrolling takes {statistics.median(times):.0f} ms")
    if max(ratios) > GOAL:
        raise SystemExit(f"The goal is a ratio of at most {GOAL}.")


if __name__ == "__main__":
    main()
