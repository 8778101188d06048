"""The `workbench` command."""

import gc
import io
import sys

INTERNAL_ERROR = 70


def main() -> None:
    # Op trees are millions of objects that stay to the end. Each full collection would walk them all.
    gc.set_threshold(50_000, 20, 20)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name need not be text in the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    from workbench.cli.app import app
    from workbench.errors import WorkbenchError

    try:
        app(prog_name="workbench")
    except WorkbenchError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception:
        # Exit 1 would read as a verdict.
        sys.excepthook(*sys.exc_info())
        print(
            "error: this is a bug in the workbench. Please report it with the lines above.", file=sys.stderr
        )
        sys.exit(INTERNAL_ERROR)
    finally:
        gc.freeze()  # Python would walk them once more as it exits.
