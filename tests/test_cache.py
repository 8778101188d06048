from concurrent.futures import ThreadPoolExecutor

import pytest

import workbench as wb
from tests.localize.planted import edited
from workbench.cache import Cache
from workbench.execute.runner import Runner

DOUBLE = "func.func @main(%x: i32) -> i32 {\n%y = arith.addi %x, %x : i32\nreturn %y : i32\n}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("WORKBENCH_CACHE_MB", "1")
    return tmp_path / "cache"


def test_a_rerun_executes_only_what_has_changed(monkeypatch):
    executed, run = [], Runner.execute
    monkeypatch.setattr(
        Runner,
        "execute",
        lambda self, by, stage, *rest, **more: executed.append(stage) or run(self, by, stage, *rest, **more),
    )
    monkeypatch.setattr("workbench.execute.cached._WORTH_SECONDS", 0)
    sound = edited(DOUBLE, "%x, %x : i32", "%x, %x {my.mark} : i32")
    assert wb.triage(DOUBLE, [sound, edited(DOUBLE, "addi", "andi")], inputs=[2]).finding.culprit.stage == 2
    assert set(executed) == {0, 1, 2}
    executed.clear()
    assert (
        wb.triage(DOUBLE, [sound, edited(DOUBLE, "addi", "subi")], inputs=[2], why=False).finding.verdict
        == "miscompile"
    )
    assert set(executed) == {2}


def test_it_stays_under_its_cap_with_several_writers(folder):
    def fill(writer):
        cache = Cache()
        for number in range(200):
            cache.put(f"key{number}", bytes([number]) * 20_000)
            assert cache.get(f"key{number}") in (None, bytes([number]) * 20_000)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(fill, range(3)))
    assert 0 < sum(path.stat().st_size for path in folder.iterdir()) <= 1 << 20


def test_damage_is_a_miss(folder):
    Cache().put("key", b"value")
    assert Cache().get("key") == b"value"
    (folder / "key.entry").write_bytes((folder / "key.entry").read_bytes()[:-1])
    assert Cache().get("key") is None


def test_a_folder_that_cannot_be_made_costs_only_time(folder):
    folder.write_text("a file is in the way")
    assert wb.triage(DOUBLE, "convert-to-llvm", inputs=[2]).finding.verdict == "ok"
