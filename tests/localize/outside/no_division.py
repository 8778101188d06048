"""A check of one's own: the target has no divider, so no pass may bring in a division."""

from workbench import extend


@extend.register_check
def no_division(exam):
    for index in exam.search.stages[1:]:
        stage = exam.trace.stages[index]
        for op in stage.ir.tree.ops:
            if op.name == "arith.divsi":
                summary = f"{stage.name} brought in a division."
                places = tuple(exam.places.with_origin(index, op.id))
                return extend.Finding("miscompile", summary, extend.Culprit(index, stage.name), places=places)
    return None
