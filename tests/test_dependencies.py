"""`.ci/floors` runs tests on the oldest releases that are allowed. These keep its list whole."""

import ast
import sys
import tomllib
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def imported():
    for path in (ROOT / "workbench").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_package_that_is_imported_is_declared():
    lines = [
        *PROJECT["dependencies"],
        *(line for extra in PROJECT["optional-dependencies"].values() for line in extra),
    ]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    providers = metadata.packages_distributions()
    outside = (set(imported()) & providers.keys()) - sys.stdlib_module_names - {"workbench"}
    assert "numpy" in outside
    assert [name for name in outside if not declared & set(map(canonicalize_name, providers[name]))] == []


def test_every_dependency_has_a_floor():
    assert [line for line in PROJECT["dependencies"] if ">=" not in line] == []
