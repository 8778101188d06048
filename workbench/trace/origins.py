"""The links between the ops of one module and those of the module before it."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from workbench.ir.tree import Op, OpTree
from workbench.ir_diff import Diff

#: An op on the other side, and whether the link to it is inferred.
Edge = tuple[int, bool]


@dataclass(frozen=True, eq=False)
class Origins:
    #: For each op, where it came from.
    links: Sequence[tuple[Edge, ...]]
    #: For each op that was there before, its old id.
    survivors: Mapping[int, int]
    #: The ops that the pass changed, by their old ids and by their new ones.
    touched_before: frozenset[int]
    touched_after: frozenset[int]

    @cached_property
    def heirs(self) -> Mapping[int, list[Edge]]:
        heirs: dict[int, list[Edge]] = {}
        for op, edges in enumerate(self.links):
            for origin, inferred in edges:
                heirs.setdefault(origin, []).append((op, inferred))
        return heirs


def infer_origins(tree: OpTree, labelled: Mapping[int, tuple[int, ...]], diff: Diff) -> Origins:
    survivors = {after: before for before, after in diff.matching.items()}
    links: list[tuple[Edge, ...]] = []
    for op in range(len(tree.ops)):
        edges = dict.fromkeys(labelled.get(op, ()), False)
        for origin in ((survivors[op],) if op in survivors and not edges else ()) + diff.sources.get(op, ()):
            edges.setdefault(origin, True)
        links.append(tuple(edges.items()))
    _borrow_from_neighbours(tree, links)
    copied = {origin for op in diff.right_status if op not in survivors for origin, _ in links[op][:1]}
    return Origins(
        links,
        survivors,
        frozenset(diff.left_status) | copied,
        frozenset(diff.right_status).union(diff.sources),
    )


def _borrow_from_neighbours(tree: OpTree, links: list[tuple[Edge, ...]]) -> None:
    """An op of unknown origin takes that of its users, else of its body, its operands or the op around it."""

    def operands(op: Op) -> Iterable[Op]:
        return (value.owner for value in op.operands if isinstance(value.owner, Op))

    def parent(op: Op) -> Iterable[Op]:
        return [op.parent] if op.parent else []

    def users(op: Op) -> Iterable[Op]:
        return (user for value in op.results for user in tree.users.get(value, ()))

    for borrowers in (operands, parent, operands, users, Op.children):
        if all(links):
            return
        # The last op of a body says most about the loop around it.
        lenders = deque(op for op in (tree.ops[::-1] if borrowers is parent else tree.ops) if links[op.id])
        while lenders:
            lender = lenders.popleft()
            for op in borrowers(lender):
                if not links[op.id]:
                    links[op.id] = ((links[lender.id][0][0], True),)
                    lenders.append(op)
