"""`workbench compare`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from typer import Argument, Context, Exit, Option

from workbench.cli import options
from workbench.cli.output import check_writable, progress
from workbench.errors import WorkbenchError, did_you_mean

if TYPE_CHECKING:
    from workbench.variants.model import Measured

_LISTS = ("opt_args", "shared_libs")


def _repeatable(flag: str, metavar: str, help_: str, *more: str) -> Any:
    return Option(flag, *more, metavar=metavar, help=f"{help_} Repeatable.")


def compare(
    context: Context,
    module: Annotated[
        Path | None, Argument(metavar="[INPUT]", help="The module of all variants, or a saved comparison.")
    ] = None,
    variant: Annotated[
        list[str] | None, _repeatable("--variant", "NAME=TEXT|FILE", "A pipeline.", "-v")
    ] = None,
    function: Annotated[
        list[str] | None, _repeatable("--function", "NAME=FILE.py:NAME", "A Python function of the inputs.")
    ] = None,
    setting: Annotated[
        list[str] | None,
        _repeatable("--set", "NAME.KEY=VALUE", "One variant's own module, opt, bindings, entry or threads."),
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="Default: the first function, or else the first pipeline.")
    ] = None,
    min_speedup: Annotated[
        list[str] | None, _repeatable("--min-speedup", "[NAME=]X", "Fail below this speed-up.")
    ] = None,
    max_error: Annotated[
        list[str] | None, _repeatable("--max-error", "[NAME=]X", "Fail above this relative error.")
    ] = None,
    warmup: Annotated[int, Option(metavar="N", help="Untimed calls, after the one that is checked.")] = 2,
    repeats: Annotated[
        int | None, Option(metavar="N", help="Timed calls. Default: those of half a second, 5 to 200.")
    ] = None,
    stages: Annotated[bool, Option("--stages", help="Time every changed stage too.")] = False,
    opt: options.Opt = None,
    opt_arg: options.OptArgs = None,
    bindings: options.Bindings = None,
    python: options.Python = None,
    setup: options.Setup = None,
    entry: Annotated[str | None, Option(metavar="NAME", help="The function to call.")] = None,
    driver: options.Driver = None,
    inputs: Annotated[list[Path] | None, Option(metavar="F.npz", help="Default: one seeded set.")] = None,
    expect: Annotated[
        list[Path] | None, Option(metavar="F.npz", help="Default: the baseline's outputs.")
    ] = None,
    rtol: Annotated[float | None, Option(help="A fixed relative tolerance.")] = None,
    atol: Annotated[float | None, Option(help="A fixed absolute tolerance.")] = None,
    seed: Annotated[int, Option(help="The seed of the generated set.")] = 0,
    shared_lib: Annotated[
        list[Path] | None, _repeatable("--shared-lib", "F.so", "A library to link.")
    ] = None,
    timeout: options.Timeout = None,
    as_json: options.Json = False,
    markdown: Annotated[
        bool, Option("--markdown", help="Print Markdown, as for a CI job's summary.")
    ] = False,
    report: options.Report = None,
    save: options.Save = None,
) -> None:
    """Hold pipelines, toolchains, modules and Python functions against each other: accuracy and speed."""
    from workbench.files import is_bundle
    from workbench.replay.comparison import is_comparison, load_comparison
    from workbench.variants.run import make_plan, run_comparison

    check_writable(context)
    if as_json and markdown:
        raise WorkbenchError("Choose one form: --json or --markdown.")
    if module and is_bundle(module):
        if not is_comparison(module):
            raise WorkbenchError(
                f"{module} holds a triage, not a comparison. Use `workbench report` or `replay`."
            )
        if variant or function or setting or min_speedup or max_error or baseline:
            raise WorkbenchError(
                f"{module} is a saved comparison. It takes only --json, --markdown and --report."
            )
        finish_comparison(load_comparison(module), as_json, report, save, markdown)
    common: Any = {
        "opt": opt,
        "opt_args": opt_arg or (),
        "bindings": bindings,
        "python": python,
        "setup": setup,
        "entry": entry,
        "driver": driver,
        "inputs": inputs or None,
        "expect": expect or None,
        "rtol": rtol,
        "atol": atol,
        "seed": seed,
        "shared_libs": shared_lib or (),
        "timeout": timeout,
    }
    variants = _variants(function or [], variant or [], setting or [])
    others = [name for name in variants if name != (baseline or next(iter(variants)))]
    limits = _limit("--min-speedup", min_speedup, others), _limit("--max-error", max_error, list(variants))
    plan = make_plan(module, variants, common, baseline, (warmup, repeats), limits, stages)
    with progress() as monitor:
        measured = run_comparison(plan, monitor)
    finish_comparison(measured, as_json, report, save, markdown)


def _named(flag: str, text: str, form: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name or set(name) & set("({"):
        raise WorkbenchError(f"{flag} takes {form}, and got {text[:80]!r}. Put a name in front.")
    return name, value


def _variants(functions: list[str], pipelines: list[str], settings: list[str]) -> dict[str, Any]:
    from workbench.localize.job.functions import to_function

    named = [_named("--function", text, "NAME=FILE.py:NAME") for text in functions]
    named += [_named("--variant", text, "NAME=PIPELINE") for text in pipelines]
    if not named:
        raise WorkbenchError("Name the variants, as in -v plain=plain.pipeline -v tiled=tiled.pipeline.")
    variants: dict[str, Any] = {}
    for index, (name, value) in enumerate(named):
        if name in variants:
            raise WorkbenchError(f"Two variants are named {name!r}. Give each its own name.")
        variants[name] = to_function(value, "function") if index < len(functions) else {"pipeline": value}
    for text in settings:
        target, value = _named("--set", text, "NAME.KEY=VALUE")
        name, _, key = target.rpartition(".")
        if not isinstance(own := variants.get(name), dict):
            raise WorkbenchError(
                f"--set takes NAME.KEY=VALUE, and no --variant is named {name!r}.{did_you_mean(name, variants)}"
            )
        key = key.replace("-", "_")
        if key in _LISTS:
            own.setdefault(key, []).append(value)
        else:
            own[key] = int(value) if key in ("threads", "chunk") and value.isdecimal() else value
    return variants


def _limit(flag: str, texts: list[str] | None, names: list[str]) -> dict[str, float] | None:
    """A number with a name wins over one without."""
    limits: dict[str, float] = {}
    for text in sorted(texts or (), key=lambda text: "=" in text):
        name, _, number = text.rpartition("=")
        try:
            limits |= dict.fromkeys([name] if name else names, float(number))
        except ValueError:
            raise WorkbenchError(f"{flag} takes a number or NAME=NUMBER, and got {text[:80]!r}.") from None
    return limits if texts else None


def finish_comparison(
    measured: "Measured", as_json: bool, report: Path | None, save: Path | None, markdown: bool = False
) -> NoReturn:
    """Print the comparison, write the files, and exit by its outcome."""
    from workbench.comparison import Comparison
    from workbench.variants.model import exit_code

    shown = Comparison(measured)
    print(
        json.dumps(shown.json(), indent=2) if as_json else shown.markdown() if markdown else shown, flush=True
    )
    for verb, path, write in (("Saved", save, shown.save), ("Wrote", report, shown.report)):
        if path:
            print(f"{verb} {write(path)}", file=sys.stderr)
    raise Exit(exit_code(measured.outcome))
