"""Small pipelines, each with one planted fault, modelled on failures that compiler teams have reported."""

from dataclasses import dataclass
from pathlib import Path

from workbench.errors import WorkbenchError, did_you_mean
from workbench.localize.job.jobs import make_job
from workbench.localize.model import Job
from workbench.toolchain.model import Source
from workbench.toolchain.warm import DEFAULT_PACKAGE

FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Demo:
    """`NAME.mlir` and `NAME.pipeline` in this folder, unless `module` names another module."""

    story: str
    module: str = ""


DEMOS = {
    "transpose": Demo("Tiling a batch matmul leaves a transpose whose shapes do not fit."),
    "garbage": Demo("A matmul is sometimes right, sometimes 3e+32 and sometimes NaN.", "dense_layer"),
    "promotion": Demo("A bf16 matmul stops accumulating in f32."),
    "double-free": Demo("A temporary buffer is freed twice.", "dense_layer"),
    "threads": Demo("A matmul is right on one thread and sometimes wrong on two, and its DLTI is gone."),
    "gpu": Demo("A GPU kernel reads workgroup memory before the other threads have written it."),
}
#: The demos that compare variants, each with its story.
COMPARISONS = {
    "compare": "An MLP in NumPy, and through a plain, a tiled and an OpenMP pipeline.",
    "ownership": "A convolution with an out-parameter, with a returned buffer, and as a loop nest.",
}


def demo_job(name: str) -> Job:
    if name not in DEMOS:
        names = [*DEMOS, *COMPARISONS]
        raise WorkbenchError(
            f"There is no demo {name!r}.{did_you_mean(name, names)} The demos: {', '.join(names)}."
        )
    module = f"{DEMOS[name].module or name}.mlir"
    source = Source((FOLDER / module).read_text(encoding="utf-8"), module)
    return make_job(source, FOLDER / f"{name}.pipeline", bindings=DEFAULT_PACKAGE)
