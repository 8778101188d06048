"""The toolchains that the viewer offers."""

from dataclasses import asdict

from workbench.toolchain.discover import discover
from workbench.views.wire import Json


def toolchain_rows() -> list[Json]:
    """Each with the options of `wb.triage` that choose it."""
    return [
        {
            "label": str(found.info),
            "spec": {
                key: value
                for key, value in asdict(found.spec).items()
                if key in ("opt", "bindings", "python") and value
            },
        }
        for found in discover()
        if found.info
    ]
