from workbench.localize.explain import wording
from workbench.localize.explain.crash_output import gist
from workbench.toolchain.model import Pass
from workbench.trace.model import Stage

ASSERTION = "my-opt: Tile.cpp:12: void tile(): Assertion `size > 0' failed."
CALLS = ["llvm::sys::PrintStackTrace()", "abort ./stdlib/abort.c:81", "tile()", "Tile::runOnOperation()"]
CALLS += ["mlir::detail::OpToOpPassAdaptor::run(mlir::Pass*)"] * 40 + ["main", "(/lib/libc.so.6+0x2724a)"]
STACK = [f"{f'#{at}':>3} 0x00007f8ba2844472 {call}" for at, call in enumerate(CALLS)]
STDERR = "\n".join(
    [ASSERTION, "PLEASE submit a bug report", "Stack dump:", "0.\tProgram arguments: x", *STACK]
)


def test_a_deep_stack_keeps_the_assertion_and_the_frames_of_the_pass():
    assert gist(STDERR) == [ASSERTION, *STACK[2:4], "(44 of 46 frames left out; --json has all)"]


def test_the_verdict_quotes_the_assertion():
    stage = Stage(1, Pass("tile"), None, status="crash", stderr=STDERR, ending="was killed by SIGABRT")
    assert wording.failed_pass(stage) == "Pass 1, tile, was killed by SIGABRT: Assertion `size > 0' failed."
