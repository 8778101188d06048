"""Faulty passes. This file runs in the worker, which supplies `ir`."""

ir = globals().get("ir")


def planted(name):
    """For a test: one of these functions as a pass."""
    return f"python{{file={__file__} function={name}}}"


def ops(module, name):
    found = []
    module.operation.walk(lambda op: (found.append(op) if op.name == name else None) or ir.WalkResult.ADVANCE)
    return found


def drop_scaling(module):
    op = ops(module, "arith.mulf")[0]
    op.result.replace_all_uses_with(op.operands[0])
    op.erase()


def drop_store(module):
    ops(module, "memref.store")[0].erase()


def drop_copy(module):
    ops(module, "memref.copy")[0].erase()


def round_weights(module):
    op = ops(module, "arith.mulf")[0]
    with ir.InsertionPoint(op), op.location:
        narrow = ir.Operation.create("arith.truncf", results=[ir.BF16Type.get()], operands=[op.operands[0]])
        op.operands[0] = ir.Operation.create(
            "arith.extf", results=[op.result.type], operands=[narrow.result]
        ).result


def elide_last_copy(module):
    copy = ops(module, "memref.copy")[-1]
    source, target = copy.operands
    copy.erase()
    target.replace_all_uses_with(source)
    target.owner.erase()
