"""Saves a comparison as one bundle: its figures, and inside it the bundle of each variant's triage."""

from dataclasses import replace
from pathlib import Path

from workbench import scratch
from workbench.replay import archive, manifest
from workbench.replay.archive import Damaged
from workbench.replay.bundle import COMPARISON, load_bundle, save_bundle
from workbench.replay.folders import saved_manifest
from workbench.variants.model import Measured
from workbench.variants.variants import MAX_VARIANTS


def _member(index: int) -> str:
    return f"variants/{index}.zip"


def is_comparison(path: Path) -> bool:
    with archive.reading(path) as reader:
        return COMPARISON in reader.manifest


def save_comparison(measured: Measured, path: Path) -> None:
    with archive.writing(path) as writer, scratch.folder() as folder:
        inner = folder / "variant.zip"
        for index, variant in enumerate(measured.variants):
            if variant.triage:
                save_bundle(variant.triage, inner)
                writer.add(_member(index), inner.read_bytes())
        writer.finish(saved_manifest({COMPARISON: manifest.Writer().write(measured)}))


def load_comparison(path: Path, *, trust: bool = False) -> Measured:
    with archive.reading(path) as reader, scratch.folder() as folder:
        measured: Measured = manifest.Reader().read(reader.manifest.get(COMPARISON), Measured, COMPARISON)
        if len(measured.variants) > MAX_VARIANTS:
            raise Damaged(f"it has more than {MAX_VARIANTS} variants")
        variants = list(measured.variants)
        for index, variant in enumerate(variants):
            if _member(index) in reader.manifest["files"]:
                inner = folder / f"variant-{index}.zip"
                inner.write_bytes(reader.read(_member(index)))
                variants[index] = replace(variant, triage=load_bundle(inner, trust=trust))
        reader.check_rest()
        measured = replace(measured, variants=tuple(variants))
        _check(measured)
    return measured


def _check(measured: Measured) -> None:
    named = {variant.name: variant for variant in measured.variants}
    if len(named) < len(measured.variants) or measured.baseline not in named:
        raise Damaged("its variants do not have distinct names, with the baseline among them")
    for variant in measured.variants:
        timed = [each for each in variant.stages if each.times]
        times = [variant.times, *(each.times for each in timed)]
        stray = any(
            each.change is not None and (not each.change or each not in timed[1:]) for each in variant.stages
        )
        if stray or any(each and min(each.samples, default=0) <= 0 for each in times):
            raise Damaged("one of its timings is empty")
        if parting := variant.parting:
            sides = ((variant, parting.stage), (named.get(parting.other), parting.other_stage))
            for side, index in sides:
                stages = side.triage.trace.stages if side and side.triage else ()
                if not any(stage.ir and index in (None, stage.index) for stage in stages):
                    raise Damaged("it says that two variants part at a stage that they do not have")
