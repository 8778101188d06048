"""`workbench doctor`."""

import json
import shlex
import textwrap
from dataclasses import asdict

import typer

from workbench.cli import options


def doctor(
    opt: options.Opt = None,
    opt_args: options.OptArgs = None,
    bindings: options.Bindings = None,
    python: options.Python = None,
    as_json: options.Json = False,
) -> None:
    """List the toolchains found here and what each can do, or check the one that you name."""
    from workbench.localize.job.jobs import toolchain_spec
    from workbench.toolchain.discover import discover, examine
    from workbench.toolchain.model import ToolchainSpec

    spec = toolchain_spec(opt=opt, opt_args=opt_args or (), bindings=bindings, python=python)
    named = spec != ToolchainSpec()
    found = (examine(spec),) if named else discover()
    default = None if named else next((one for one in found if one.info and not one.spec.opt), None)
    if as_json:
        entries = [
            {
                **(asdict(one.info) if one.info else {}),
                "flags": one.flags,
                "default": one is default,
                "abilities": one.abilities,
                "problem": one.problem or None,
            }
            for one in found
        ]
        print(json.dumps({"toolchains": entries}, indent=2))
    else:
        for one in found:
            print(
                f"{one.info or 'does not work'}{', the default' * (one is default)}: {shlex.join(one.flags)}"
            )
            print(textwrap.indent(one.problem or ", ".join(one.abilities), "    "))
        if not named:
            print(
                "\nCheck another with --opt BINARY, or --bindings PACKAGE --python EXE. A dump log needs none."
            )
    if not (named or default):
        raise typer.Exit(2)
