import dataclasses
import json
from collections.abc import Callable
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.replay.material import forge, members, miscompile
from tests.support import ROOT
from workbench.localize.model import Checks
from workbench.replay.distrust import distrusted, withheld
from workbench.replay.manifest import Reader, Writer


@dataclasses.dataclass(frozen=True)
class Remote:
    host: str
    port: int = 22


@dataclasses.dataclass(frozen=True, eq=False)
class LaterChecks(Checks):
    rounds: int = 1
    mode: Literal["quick", "deep"] = "quick"
    weights: dict[str, float] = dataclasses.field(default_factory=dict)
    simulator: str | Callable | None = None
    remote: Remote | None = None
    hook: Callable | None = None


LATER = LaterChecks(
    rounds=3,
    mode="deep",
    weights={"a": 0.5},
    simulator="sim {module}",
    remote=Remote("h"),
    hook=print,
)


def test_a_new_field_is_saved_and_may_be_absent():
    data = json.loads(json.dumps(Writer().write(LATER)))
    assert vars(Reader().read(data, LaterChecks)) == vars(LATER) | {"hook": None}
    assert vars(Reader().read({}, LaterChecks)) == vars(LaterChecks())
    assert Writer().write(LaterChecks(simulator=print))["simulator"] is None


def test_a_new_field_that_holds_text_needs_trust():
    job = dataclasses.replace(miscompile().triage.job, checks=LATER)
    checks = distrusted(job).checks
    assert (checks.rounds, checks.mode) == (3, "deep")
    assert (checks.simulator, checks.remote) == (None, None)
    assert list(withheld(job, distrusted(job))) == ["weights", "simulator", "remote"]


def paths(data, above=()):
    children = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    return [path for key, child in children for path in [(*above, key), *paths(child, (*above, key))]]


def test_no_key_of_version_1_has_gone(tmp_path):
    def keys(bundle):
        manifest = json.loads(members(bundle)["manifest.json"])
        return {path for path in paths(manifest) if path[0] != "files"}

    old = ROOT / "tests/replay/data/version-1.zip"
    assert keys(old) <= keys(wb.load(old).save(tmp_path / "again.zip"))


def test_optional_keys_may_be_absent_and_unknown_ones_are_ignored(tmp_path):
    def change(manifest):
        del manifest["notes"], manifest["finding"]["evidence"], manifest["job"]["checks"]["run"]
        manifest["finding"]["of_a_later_release"] = [1]

    finding = wb.load(forge(miscompile().save(tmp_path / "a.zip"), change)).finding
    assert finding == dataclasses.replace(miscompile().finding, evidence=())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: m["finding"].pop("verdict"), "lacks finding.verdict"),
        (
            lambda m: m["trace"]["stages"][1].update(changed=1),
            r"trace.stages\[1\].changed is not true or false",
        ),
        (lambda m: m["finding"]["culprit"].update(stage=99), "names a stage"),
        (lambda m: m["finding"].update(evidence="text"), "finding.evidence is not a list"),
        (lambda m: m["finding"].update(suspects=["1"]), r"finding.suspects\[0\] is not an integer"),
        (lambda m: m["job"].update(limits=[]), "job.limits is not an object"),
        (lambda m: m["job"].pop("input"), "lacks job.input"),
        (lambda m: m["job"]["passes"][0].update(kind="shell"), r"job.passes\[0\].kind is not one of"),
        (lambda m: m["job"]["checks"]["run"].update(fill=256), "fill is not an integer from 0 to 255"),
        (lambda m: m["checks"].pop(), "one check for each stage"),
        (lambda m: m["inputs"][0].update(dtype="object"), "not one of plain numbers"),
        (lambda m: m["inputs"][0].update(shape=[1 << 40]), "does not hold an array"),
    ],
)
def test_a_wrong_manifest_says_where(tmp_path, change, words):
    with pytest.raises(wb.WorkbenchError, match=words):
        wb.load(forge(miscompile().save(tmp_path / "a.zip"), change))


@settings(max_examples=100)
@given(
    st.integers(0, 1 << 20), st.sampled_from([None, True, -1, 7, 10**400, 0.5, "", "\ud800", [], [[]], {}])
)
def test_any_value_in_any_place_is_read_or_refused(tmp_path, number, value):
    def change(manifest):
        *above, last = (every := paths(manifest))[number % len(every)]
        for key in above:
            manifest = manifest[key]
        manifest[last] = value

    try:
        case = wb.load(forge(miscompile().save(tmp_path / "a.zip"), change))
    except wb.WorkbenchError as error:
        assert "a.zip" in str(error)
    else:
        assert repr(case).encode() and json.dumps(case.json(), allow_nan=False)
