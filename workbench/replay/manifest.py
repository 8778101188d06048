"""Version 1 of the manifest, key by key. docs/replay.md describes it.

A key never changes its name or meaning. To save a new field of a model, give the field a default and
add a keyword to its record here. tests/replay/test_manifest.py fails until that is done.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from workbench.execute.model import Fault, FaultKind, Leak, Ownership, Run, RunOptions
from workbench.execute.script import Call, Script
from workbench.ir.locations import FilePosition, OpRef
from workbench.localize.explain.shapes.model import OperandShape, ShapeCheck, ShapeExplanation
from workbench.localize.model import (
    Checks,
    Culprit,
    Finding,
    Job,
    Mark,
    Mismatch,
    Note,
    Place,
    StageCheck,
    Triage,
    Verdict,
)
from workbench.replay.codec import (
    AMOUNT,
    COUNT,
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Codec,
    Record,
    Renamed,
    later,
    many,
    one_of,
    optional,
    pairs,
    row,
    whole,
)
from workbench.replay.store import (
    Cut,
    StoredArray,
    StoredConstant,
    StoredInput,
    StoredModule,
    StoreReader,
    StoreWriter,
)
from workbench.toolchain.model import (
    Diagnostic,
    Limits,
    Pass,
    Severity,
    Source,
    Status,
    ToolchainInfo,
    ToolchainSpec,
)
from workbench.trace.inputs import ModuleInput, RecordedInput
from workbench.trace.model import Stage, Trace

RECORDS: list[Record[Any]] = []


def record(kind: type[Any], unsaved: tuple[str, ...] = (), /, **keys: Codec | Renamed) -> Codec:
    RECORDS.append(Record(kind, unsaved, **keys))
    return RECORDS[-1].codec


def stored(
    entry: Codec, put: Callable[[StoreWriter, Any], Any], get: Callable[[StoreReader, Any], Any]
) -> Codec:
    """A value that lives in members of the archive, and whose entry in the manifest names them."""
    return Codec(
        lambda value, store: entry.write(put(store, value), store),
        lambda data, store, where: get(store, entry.read(data, store, where)),
    )


TEXTS = many(TEXT)
MAYBE_TEXT, MAYBE_COUNT, MAYBE_NUMBER = optional(TEXT), optional(COUNT), optional(NUMBER)

ARRAY = stored(
    record(StoredArray, dtype=TEXT, shape=many(COUNT), data=TEXT), StoreWriter.array, StoreReader.array
)
ARRAYS = many(ARRAY)
MODULE = stored(
    record(StoredModule, text=TEXT, generic=MAYBE_TEXT, spans=MAYBE_TEXT),
    StoreWriter.module,
    StoreReader.module,
)
CUT = record(Cut, offset=COUNT, data=TEXT, encoding=one_of("raw", "HEX", "hex"))
INPUT = stored(
    record(StoredInput, name=TEXT, file=TEXT, bytecode=FLAG, cuts=many(CUT)),
    StoreWriter.input,
    StoreReader.input,
)
CONSTANTS = many(record(StoredConstant, name=TEXT, data=TEXT, alignment=whole(0, (1 << 32) - 1)))
ENVIRONMENT = pairs(TEXT, TEXT)

OP = record(OpRef, stage=COUNT, op=COUNT)
POSITION = optional(record(FilePosition, file=TEXT, line=COUNT, column=COUNT))
LIMITS = record(Limits, seconds=AMOUNT, memory_mb=COUNT)
PASS = record(
    Pass,
    ("file",),
    name=TEXT,
    options=TEXT,
    anchor=TEXTS,
    kind=one_of("native", "python", "transform"),
    code=TEXT,
)


@dataclass(frozen=True)
class SavedJob:
    """A job as the format has it. Without a module, the stages stand for its input."""

    input: Source | None
    passes: tuple[Pass, ...] = ()
    toolchain: ToolchainSpec = field(default_factory=ToolchainSpec)
    limits: Limits = field(default_factory=Limits)
    checks: Checks = field(default_factory=Checks)

    @staticmethod
    def of(job: Job) -> "SavedJob":
        source = job.module.source if job.module else None
        return SavedJob(source, job.passes, job.toolchain, job.limits, job.checks)

    def job(self, trace: Trace) -> Job:
        given = RecordedInput(trace) if self.input is None else ModuleInput(self.input, self.passes)
        return Job(given, self.toolchain, self.limits, self.checks)


JOB = record(
    SavedJob,
    input=optional(INPUT),
    passes=many(PASS),
    toolchain=record(
        ToolchainSpec,
        opt=MAYBE_TEXT,
        opt_args=TEXTS,
        bindings=MAYBE_TEXT,
        python=MAYBE_TEXT,
        setup=MAYBE_TEXT,
        allow_unregistered=FLAG,
    ),
    limits=LIMITS,
    checks=record(
        Checks,
        ("cache", "driver"),  # A replay never takes a run from the cache. The script stands for the driver.
        execute=FLAG,
        entry=MAYBE_TEXT,
        inputs=optional(ARRAYS),
        expect=optional(ARRAYS),
        rtol=optional(AMOUNT),
        atol=optional(AMOUNT),
        all_stages=FLAG,
        threads=many(whole(1, 1024)),
        attributes=TEXTS,
        seed=COUNT,
        script=optional(
            record(
                Script,
                inputs=COUNT,
                calls=many(record(Call, entry=TEXT, arguments=many(COUNT))),
                returned=many(COUNT),
            )
        ),
        bisect=FLAG,
        run=record(
            RunOptions,
            ("trusted",),  # Only the reader decides that.
            limits=LIMITS,
            fill=whole(0, 255),
            guard=FLAG,
            threads=optional(whole(1, 4096)),
            lowering=TEXT,
            shared_libs=TEXTS,
        ),
    ),
)

DIAGNOSTIC: Codec = record(
    Diagnostic,
    severity=one_of(*get_args(Severity)),
    message=TEXT,
    op=optional(OP),
    position=POSITION,
    notes=many(later(lambda: DIAGNOSTIC)),
)
STAGE = record(
    Stage,
    index=COUNT,
    step=optional(PASS),
    module=Renamed("ir", optional(MODULE)),
    status=one_of(*get_args(Status)),
    changed=FLAG,
    seconds=MAYBE_NUMBER,
    diagnostics=many(DIAGNOSTIC),
    stderr=TEXT,
    ending=TEXT,
    statistics=many(row(TEXT, whole(0, 1 << 64))),
    symbol=MAYBE_TEXT,
)
TRACE = record(
    Trace,
    stages=many(STAGE),
    passes=many(PASS),
    toolchain=record(
        ToolchainInfo, kind=one_of("bindings", "opt", "log"), name=TEXT, version=TEXT, fingerprint=TEXT
    ),
    input_name=TEXT,
    input_lines=many(COUNT),
    relocated=FLAG,
    notes=TEXTS,
    gaps=TEXTS,
)

FAULT = optional(
    record(
        Fault,
        kind=one_of(*get_args(FaultKind)),
        message=TEXT,
        op=MAYBE_COUNT,
        allocated=MAYBE_COUNT,
        freed=MAYBE_COUNT,
    )
)
EXECUTOR = TEXT
OWNERSHIP = record(
    Ownership,
    kind=one_of("fresh", "argument", "result", "global", "stack", "freed", "unknown", "out-parameter"),
    index=MAYBE_COUNT,
)
RUN = record(
    Run,
    executor=EXECUTOR,
    status=one_of("ok", "fault", "timeout", "unsupported"),
    results=ARRAYS,
    buffers=pairs(COUNT, ARRAY),
    printed=TEXT,
    fault=FAULT,
    reason=TEXT,
    blocker=MAYBE_COUNT,
    leaks=many(record(Leak, op=MAYBE_COUNT, blocks=COUNT, bytes=COUNT)),
    frees=COUNT,
    ownership=many(optional(OWNERSHIP)),
    seconds=NUMBER,
)
CHECK = record(
    StageCheck,
    mark=one_of(*get_args(Mark)),
    detail=TEXT,
    executor=optional(EXECUTOR),
    error=MAYBE_NUMBER,
    run=optional(RUN),
)

SHAPE = many(optional(INTEGER))
OPERAND_SHAPE = record(
    OperandShape,
    index=COUNT,
    name=TEXT,
    type=TEXT,
    shape=optional(SHAPE),
    definition=optional(OP),
    defined_by=TEXT,
    line=MAYBE_COUNT,
    source=POSITION,
    change=TEXT,
)
SHAPE_CHECK = record(
    ShapeCheck, subject=TEXT, expected=SHAPE, actual=SHAPE, wrong=many(COUNT), because=TEXT, at_least=FLAG
)
SHAPES = record(
    ShapeExplanation,
    op=Renamed("ref", OP),
    name=TEXT,
    operands=many(OPERAND_SHAPE),
    results=TEXTS,
    checks=many(SHAPE_CHECK),
)
PLACE = record(
    Place,
    role=TEXT,
    op=Renamed("ref", OP),
    name=TEXT,
    line=MAYBE_COUNT,
    text=TEXT,
    source=POSITION,
    inferred=FLAG,
)
FINDING = record(
    Finding,
    verdict=one_of(*get_args(Verdict)),
    summary=TEXT,
    culprit=optional(record(Culprit, stage=COUNT, name=TEXT)),
    suspects=many(COUNT),
    places=many(PLACE),
    fault=FAULT,
    shapes=optional(SHAPES),
    mismatches=many(
        record(Mismatch, output=TEXT, wrong=COUNT, total=COUNT, max_error=NUMBER, description=TEXT)
    ),
    evidence=TEXTS,
    unchecked=TEXTS,
    next_step=TEXT,
)

_TRIAGE = record(
    Triage,
    ("recorded",),  # Saved as the job's toolchain and as "environment".
    finding=FINDING,
    job=JOB,
    trace=TRACE,
    checks=many(CHECK),
    entry=MAYBE_TEXT,
    inputs=ARRAYS,
    input_set=TEXT,
    expected=pairs(TEXT, ARRAY),
    notes=many(record(Note, topic=TEXT, text=TEXT, stage=MAYBE_COUNT, detail=TEXT)),
)


def _read_triage(data: Any, store: StoreReader, where: str) -> Any:
    triage = _TRIAGE.read(data, store, where)
    return replace(triage, job=triage.job.job(triage.trace))


TRIAGE = Codec(
    lambda triage, store: _TRIAGE.write(replace(triage, job=SavedJob.of(triage.job)), store), _read_triage
)
