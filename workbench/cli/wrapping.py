"""Lets a command take the user's own compiler command after `--`."""

import os
import shutil
from typing import Any

from typer import Context
from typer.core import TyperCommand

_KEY = "workbench.command"


class WrappingCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args:
            own, words = args[: args.index("--")], args[args.index("--") + 1 :]
            # As usual, `--` also comes before a file whose name begins with a dash.
            if not (len(words) == 1 and os.path.exists(words[0]) and not shutil.which(words[0])):
                args, ctx.meta[_KEY] = own, words
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND ...]"]


def wrapped_command(context: Context) -> list[str] | None:
    words: list[str] | None = context.meta.get(_KEY)
    return words
