"""Small passes with one fault each, for the tests of the search."""

from workbench.toolchain.model import Pass


def becomes(module_text):
    """A pass that replaces the whole module."""
    code = f"""
def becomes(module):
    for op in list(module.body.operations):
        op.operation.erase()
    new = ir.Module.parse({module_text!r})
    for op in new.body.operations:
        op.operation.clone(ip=ir.InsertionPoint(module.body))
"""
    return Pass("becomes", kind="python", code=code)


def edited(module_text, old, new):
    assert old in module_text
    return becomes(module_text.replace(old, new))
