"""A diff as data. Lines count from 1 and columns from 0; op numbers are `Op.id`s."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from workbench.ir.snapshot import Snapshot

Method = Literal["structural", "tokens", "text"]
ChangeKind = Literal["added", "removed", "moved", "modified", "replaced"]
#: "same": equal but for names. "ignored": a line on one side only that means no change, such as a comment.
#: "modified" and "replaced" rows have both sides. A move is two "moved" rows with one side each.
RowKind = Literal["same", "ignored", "added", "removed", "moved", "modified", "replaced"]
#: "rewritten" into new ops, "fused" into an op, "merged" with its duplicate, or "folded" to another value.
Replacement = Literal["rewritten", "fused", "merged", "folded"]
Aspect = Literal["operand", "type", "shape", "attribute", "successor", "region", "name", "text"]
#: The start and end of each run of columns that changed.
Marks = tuple[tuple[int, int], ...]
#: For an op on the right, the ops on the left that its location names.
Hints = Mapping[int, tuple[int, ...]]


class Row(NamedTuple):
    """One row of a side-by-side view. The rows of a diff hold every line of each side once, in order."""

    kind: RowKind
    left: int | None
    right: int | None
    left_marks: Marks = ()
    right_marks: Marks = ()
    #: For a moved line, its line on the other side.
    partner: int | None = None

    @property
    def marked(self) -> bool:
        return self.kind not in ("same", "ignored")


@dataclass(frozen=True, slots=True)
class Detail:
    """One way in which an op was modified. None stands for absent."""

    aspect: Aspect
    #: Such as "operand 1", "result 0" or the name of an attribute.
    subject: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        if self.before is None or self.after is None:
            return (
                f"{self.subject} {'added' if self.before is None else 'removed'}: {self.before or self.after}"
            )
        return f"{self.subject}: {self.before} -> {self.after}"


@dataclass(frozen=True, slots=True)
class Change:
    """What became of some ops. An op that was both moved and modified has two changes."""

    kind: ChangeKind
    #: The ops on each side. In a token diff these count statements, and belong to no `Snapshot.tree`.
    before: tuple[int, ...]
    after: tuple[int, ...]
    #: In words, such as "linalg.matmul replaced by 3 scf.for".
    description: str
    #: Where the first op of each side is printed.
    left_line: int | None = None
    right_line: int | None = None
    details: tuple[Detail, ...] = ()
    #: Only for "replaced". Unless it is "rewritten", `after` may be an op that was there before.
    how: Replacement | None = None


class Patch(Protocol):
    def apply(self, before: Snapshot) -> str: ...


@dataclass(frozen=True, eq=False)
class Diff:
    method: Method
    #: One line, such as "3 linalg.generic fused into 1".
    summary: str
    rows: tuple[Row, ...] = field(repr=False)
    patch: Patch = field(repr=False)
    #: Empty for the method "text".
    changes: tuple[Change, ...] = field(default=(), repr=False)
    #: Why the method is "tokens", in a sentence.
    reason: str = ""
    #: What could not be compared, in sentences.
    notes: tuple[str, ...] = ()
    #: For each op on the left that is still there, its number on the right. This and the next three
    #: are empty unless the method is "structural".
    matching: Mapping[int, int] = field(default_factory=dict, repr=False)
    #: For an op on the right, the other ops on the left that it stands for or copies; the nearest first.
    sources: Mapping[int, tuple[int, ...]] = field(default_factory=dict, repr=False)
    #: What happened to each op that changed.
    left_status: Mapping[int, ChangeKind] = field(default_factory=dict, repr=False)
    right_status: Mapping[int, ChangeKind] = field(default_factory=dict, repr=False)
    #: Whether two files hold different reproducer pipelines, which no row shows.
    other_pipeline: bool = False

    @property
    def same(self) -> bool:
        """Whether the two sides differ in nothing that this method sees."""
        return not (self.changes or self.other_pipeline or any(row.marked for row in self.rows))

    @property
    def marked_lines(self) -> tuple[int, int]:
        """How many lines are marked on the left, and on the right."""
        marked = [row for row in self.rows if row.marked]
        return sum(row.left is not None for row in marked), sum(row.right is not None for row in marked)

    def apply(self, before: Snapshot) -> str:
        """The right side, made from the left side and the changes alone, as `normal_form` prints it."""
        return self.patch.apply(before)
