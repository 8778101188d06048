import dataclasses
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.replay.material import forge, members, miscompile
from tests.support import ROOT
from workbench.replay.manifest import RECORDS


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.kind.__name__)
def test_each_field_is_saved_or_left_out_on_purpose(record):
    saved = [how.field for how in record.keys.values()]
    assert sorted([*saved, *record.unsaved]) == sorted(
        field.name for field in dataclasses.fields(record.kind)
    )


def test_each_key_is_documented():
    documented = set(
        re.findall(r"`(\w+)`", (ROOT / "docs/replay.md").read_text().partition("## The format")[2])
    )
    assert {key for record in RECORDS for key in record.keys} <= documented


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
