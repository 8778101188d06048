"""`workbench reduce`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from workbench.cli import options
from workbench.cli.output import check_writable, progress, show, write_files
from workbench.cli.replay import Bundle, SavedTimeout, SharedLibs, Trust, choices_of


def reduce(
    context: Context,
    bundle: Bundle,
    save: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="G.zip",
            help="The reduced bundle. G.test.mlir is the lit test. Default: F.small.zip.",
        ),
    ] = None,
    opt: options.Opt = None,
    opt_arg: options.OptArgs = None,
    bindings: options.Bindings = None,
    python: options.Python = None,
    setup: options.Setup = None,
    shared_lib: SharedLibs = None,
    trust: Trust = False,
    timeout: SavedTimeout = None,
    seconds: Annotated[
        float, Option(metavar="S", min=0, help="The time budget of the search. Ctrl-C ends it early.")
    ] = 120,
    as_json: options.Json = False,
    one_pass: options.OnePass = None,
) -> None:
    """Shrink a bundle to one pass and a few ops, and write a lit test.

    This runs native code and is not a sandbox.
    """
    import numpy as np

    from workbench.localize.model import exit_code
    from workbench.outputs import check_outputs, expanded, replacing, unused, unused_stem, write_text
    from workbench.replay.bundle import load_bundle, save_bundle
    from workbench.replay.reduce.lit import lit_obstacle, lit_test
    from workbench.replay.reduce.shrink import reduce_triage
    from workbench.views.as_json import triage_json
    from workbench.views.text import triage_text

    check_writable(context)
    if save:
        output = expanded(save)
    else:
        output = bundle.with_name(
            unused_stem(bundle.parent, f"{bundle.stem}.small", ".zip", ".test.mlir") + ".zip"
        )
        check_outputs({"bundle": output})
    choices = choices_of(opt, opt_arg, bindings, python, setup, shared_lib, timeout, trust)
    with progress() as monitor:
        saved = load_bundle(bundle)
        reduced = reduce_triage(saved, monitor, seconds, **choices)
    triage, obstacle = reduced.triage, lit_obstacle(reduced.triage)
    save_bundle(triage, output)
    test = unused(output.parent, output.stem, ".test.mlir")
    write_text(test, lit_test(triage))
    added = {"ops": reduced.ops, "passes": reduced.passes, "lit_test": None if obstacle else str(test)}
    show(json.dumps(triage_json(triage) | added, indent=2) if as_json else triage_text(triage))
    kind = f"module {test}. It is no lit test: {obstacle}." if obstacle else f"lit test {test}"
    print(f"Saved {output}, and the {kind}", file=sys.stderr)
    if saved.part:
        inputs = unused(output.parent, output.stem, ".inputs.npz")
        with replacing(inputs) as part, part.open("wb") as file:
            np.savez(file, *triage.inputs)
        print(f"Saved its inputs as {inputs}", file=sys.stderr)
    write_files(triage, None, None, one_pass)
    raise Exit(exit_code(triage.finding.verdict))
