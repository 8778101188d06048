"""The pack of the guide, built into a wheel and put on the path as pip would install it."""

import json
import os
import re
import subprocess
import sys
import zipfile

from tests.support import ROOT

EXAMPLE = ROOT / "examples/toy-pack"


def triage(*paths):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [ROOT, *paths]))}
    command = [sys.executable, "-m", "workbench", "triage", "--json", EXAMPLE / "toy.log"]
    return json.loads(subprocess.run(command, env=environment, capture_output=True).stdout)


def test_the_installed_pack_turns_no_answer_into_the_pass_and_the_op(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=EXAMPLE, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert triage()["verdict"] == "inconclusive"
    answer = triage(tmp_path / "site")
    assert (answer["culprit"]["pass"], answer["ops"][0]["name"]) == ("toy-merge-scales", "toy.scale")


def test_the_guide_shows_the_code_of_the_pack():
    blocks = re.findall(
        r"^```(?:py|toml)\n(.*?)^```", (ROOT / "docs/guides/your-dialect.md").read_text(), re.M | re.S
    )
    code = (EXAMPLE / "toy_pack/__init__.py").read_text() + (EXAMPLE / "pyproject.toml").read_text()
    assert blocks and [block for block in blocks if block not in code] == []
