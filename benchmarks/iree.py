"""IREE: the models through iree-compile, sound logs at each level, and faults planted in those logs.

python -m benchmarks.iree [command] [levels] [planted] [--models mlp ...] [--tries 60] [--seed 0]
"""

import argparse
import gc
import os
import random
import re
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import psutil

import workbench as wb
from tests.support import DATA, MODELS, program
from workbench.localize.parts.glimpses import IN_PART

TARGET = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
)
HEADER, EVALUATION = "// -----// IR Dump ", "iree-consteval-jit-globals"
DISPATCH = re.compile(r"func @(\w+_dispatch_\w+)")
#: The phase that each of these passes begins. None for one in which nothing is planted.
PHASES = {
    "iree-global-opt-warn-on-uninitialized-values": "global optimisation",
    "iree-dispatch-creation-tensor-pad-to-tensor-insert-slice": "dispatch creation",
    "iree-verify-input-legality": "flow",
    "iree-stream-verify-input": "stream",
    "iree-hal-materialize-interfaces": None,
    "iree-codegen-tile-and-distribute-to-workgroups-using-forall-op": "tiling",
    "iree-codegen-generic-vectorization": "vectorising",
    "iree-eliminate-empty-tensors": "bufferization",
    "iree-llvmcpu-virtual-vector-lowering": "vectorising",
    "iree-codegen-reconcile-translation-info": None,
    "iree-convert-to-llvm": "LLVM conversion",
    "iree-hal-translate-target-executable-variants": None,
}
#: Each is an edit of the text that means the same in every dialect that an op goes through.
FAULTS = {
    # Not a difference: the models' biases are 0.
    "a sum becomes a product": {r"arith\.addf": "arith.mulf", r"llvm\.fadd": "llvm.fmul"},
    "a product becomes a sum": {r"arith\.mulf": "arith.addf", r"llvm\.fmul\b": "llvm.fadd"},
    "a quotient becomes a product": {r"arith\.divf": "arith.mulf", r"llvm\.fdiv": "llvm.fmul"},
    "a comparison is reversed": {r'(cmpf |fcmp ")ugt': r"\1ult"},
    "an accumulator starts at 1": {r"dense<0\.000000e\+00>(?= : vector<\d+x\d)": "dense<1.000000e+00>"},
    "a factor and an addend change places": {
        r"((?:vector\.fma |llvm\.intr\.fmuladd\()%\w+, )(%\w+), (%\w+)": r"\1\3, \2"
    },
}


def cpu_seconds() -> float:
    """Of this process and all that it has started, ended or not."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(member.cpu_times()[:4]) for member in family if member.is_running())


def timed(work: Callable[[], wb.Case]) -> tuple[wb.Case, float]:
    gc.collect()
    start = cpu_seconds()
    case = work()
    return case, cpu_seconds() - start


def command(model: str, folder: Path, *flags: str) -> list[str]:
    return [
        program("iree-compile"),
        f"{DATA}/models/{model}.mlir",
        *TARGET,
        *flags,
        "-o",
        f"{folder}/out.vmfb",
    ]


def write_log(model: str, folder: Path, level: str = "O0") -> Path:
    path = folder / f"{model}-{level}.log"
    flags = ["--mlir-print-ir-after-all", "--mlir-print-ir-before=iree-auto-input-conversion"]
    if not path.exists():
        argv = command(model, folder, f"--iree-opt-level={level}", "--mlir-disable-threading", *flags)
        with path.open("wb") as file:
            subprocess.run(argv, stderr=file, check=True)
    return path


def of_log(log: Path, model: str, *, execute: bool = True) -> wb.Case:
    return wb.triage(log, inputs=DATA / f"models/{model}.in.npz", opt=program("iree-opt"), execute=execute)


def judged(case: wb.Case) -> str:
    end = max(stage.index for stage in case.stages if stage.name == "iree-hal-conversion")
    marks, is_host_code = [], False
    for stage in case.stages[1:end]:  # Constant evaluation compiles a program of its own, down to the VM.
        is_host_code = stage.name == "iree-hal-conversion" or (is_host_code and stage.name != EVALUATION)
        marks += [stage.mark] * (stage.changed and not is_host_code)
    right = marks.count("right")
    glimpsed = sum(check.detail == IN_PART for check in case.triage.checks[1:end])
    return (
        f"{right} of {len(marks)} changed stages before the HAL conversion are right ({right / len(marks):.0%}), "
        f"{glimpsed} of them on some workgroups"
    )


def through_the_command(models: list[str], folder: Path) -> None:
    for model in models:
        data = {"inputs": DATA / f"models/{model}.in.npz", "expect": DATA / f"models/{model}.out.npz"}
        case, seconds = timed(lambda: wb.triage(command=command(model, folder), **data))  # noqa: B023
        print(f"{model}: {case.finding.verdict}; {judged(case)}; {seconds:.0f} CPU s", flush=True)
        if case.finding.verdict != "ok":
            print(f"  {case.finding.summary}", *case.finding.unchecked, sep="\n  ", flush=True)


def at_each_level(models: list[str], folder: Path, levels: list[str]) -> None:
    for level in levels:
        for model in models:
            log = write_log(model, folder, level)
            _, trace = timed(lambda: of_log(log, model, execute=False))  # noqa: B023
            case, triage = timed(lambda: of_log(log, model))  # noqa: B023
            wrong = [f"{stage.index} {stage.name}" for stage in case.stages if stage.mark == "wrong"]
            print(
                f"{model} {level}: {case.finding.verdict}, wrong: {wrong or 'none'}; {judged(case)}; "
                f"{triage:.1f} CPU s, {triage / trace:.1f}x its trace",
                flush=True,
            )


def edited(dump: str, fault: str) -> str:
    for pattern, replacement in FAULTS[fault].items():
        dump = re.sub(pattern, replacement, dump)
    return dump


def stays(dumps: list[str], stage: int, fault: str) -> bool:
    """Whether the edit fits this dump, and each later one of the same dispatch. Vectorising renames some ops."""
    names = set(DISPATCH.findall(dumps[stage]))
    later = (dump for dump in dumps[stage:] if len(names) == 1 and set(DISPATCH.findall(dump)) == names)
    return all(edited(dump, fault) != dump for dump in (dumps[stage], *later))


def planted(models: list[str], folder: Path, tries: int, seed: int) -> None:
    chance, phases = random.Random(seed), list(dict.fromkeys(filter(None, PHASES.values())))
    found, total, ratios, traces = Counter[str](), Counter[str](), [], {}
    for attempt in range(tries):
        phase, model = phases[attempt % len(phases)], models[attempt // len(phases) % len(models)]
        log = write_log(model, folder)
        dumps, now, places = log.read_text().split(HEADER)[1:], None, []
        for stage, dump in enumerate(dumps):
            now = PHASES.get(re.split(r"[{ ]", dump.partition(": ")[2][:100])[0], now)
            places += [stage] * (now == phase)
        while True:
            stage, fault = chance.choice(places), chance.choice(list(FAULTS))
            if stays(dumps, stage, fault):
                break
        faulty = folder / "faulty.log"
        faulty.write_text(HEADER.join(["", *dumps[:stage], *(edited(dump, fault) for dump in dumps[stage:])]))
        if model not in traces:
            traces[model] = timed(lambda: of_log(log, model, execute=False))[1]  # noqa: B023
        case, seconds = timed(lambda: of_log(faulty, model))  # noqa: B023
        culprit = case.finding.culprit
        number = sum(dump.startswith("After") for dump in dumps[: stage + 1])
        is_found = bool(culprit and culprit.stage == number)
        found[phase], total[phase] = found[phase] + is_found, total[phase] + 1
        ratios.append(seconds / traces[model])
        answer = "found" if is_found else f"MISSED: {case.finding.verdict}, {culprit}"
        print(f"  {model}, {phase}, stage {number}, {fault}: {answer}, {ratios[-1]:.1f}x", flush=True)
    print("; ".join(f"{phase} {found[phase]}/{total[phase]}" for phase in total))
    print(f"Traced to their dump: {found.total()} of {tries}")
    print(f"Triage against trace: median {statistics.median(ratios):.1f}x, at most {max(ratios):.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["command", "levels", "planted"])
    parser.add_argument("--models", nargs="+", default=list(MODELS))
    parser.add_argument("--levels", nargs="+", default=["O0", "O1", "O2", "O3"])
    parser.add_argument("--tries", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--logs", type=Path, help="Keep the logs here, and use those that are there.")
    given = parser.parse_args()
    os.environ["WORKBENCH_CACHE_MB"] = "0"
    with tempfile.TemporaryDirectory() as temporary:
        folder = given.logs or Path(temporary)
        if "command" in given.parts:
            through_the_command(given.models, folder)
        if "levels" in given.parts:
            at_each_level(given.models, folder, given.levels)
        if "planted" in given.parts:
            planted(given.models, folder, given.tries, given.seed)


if __name__ == "__main__":
    main()
