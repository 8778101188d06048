"""Each attribute that MLIR's bindings list for an op is either honoured by its rule, or known to be refused."""

import importlib.util
import re
from pathlib import Path

import pytest

from tests.execute.interpreter.harness import run
from tests.support import ROOT, missing
from workbench.execute.interpreter.core.calls import FUNCTIONS
from workbench.execute.interpreter.core.engine import RULES, TERMINATORS
from workbench.execute.interpreter.memory import llvm_globals
from workbench.execute.interpreter.rules.gpu import KERNEL
from workbench.execute.interpreter.rules.memref import GLOBAL

DIALECTS = "async llvm ml_program shape " + (
    "affine arith bufferization cf complex func gpu index linalg math memref omp scf tensor tosa ub vector"
)
#: These make their op unsupported. None may be one that every such op has. LLVM has too many to list.
REFUSED = {
    "gpu": "cooperative known_cluster_size",
    "omp": "allocate_alignments allocate_private_indices linear_modifiers linear_var_types nowait ordered "
    "ordered_val private_needs_barrier private_syms privatizers reduction_byref reduction_mod reduction_syms "
    "reduction_vars_byref reductions tile_sizes",
    "scf": "unsignedCmp",
    "tosa": "quantization_info",
}  # fmt: skip


def generated_classes(bindings):
    """The folder of `_arith_ops_gen.py` and its like."""
    if bindings == "default":
        return Path(importlib.util.find_spec("torch_mlir").submodule_search_locations[0]) / "dialects"
    package = {"iree": "iree/compiler", "mlir19": "mlir"}[bindings]
    found = (ROOT / ".tools" / bindings).glob(f"lib/python3*/site-packages/{package}/dialects")
    return next(found, None) or missing(bindings)


def definitions(folder):
    """Each op and attribute, and whether the op may lack the attribute."""
    for dialect in DIALECTS.split():
        for file in folder.glob(f"_{dialect}_ops_gen.py"):
            for text in re.split(r"\n(?=class |def )", file.read_text()):
                if name := re.search(r'OPERATION_NAME = "(.*)"', text):
                    for attribute in set(re.findall(r'operation\.attributes\["(\w+)"\]', text)):
                        yield name[1], attribute, bool(re.search(rf'"{attribute}" (not )?in self', text))


def honours_of(name):
    declared = {
        **FUNCTIONS,
        **dict.fromkeys(TERMINATORS, ()),
        "memref.global": GLOBAL,
        "gpu.func": KERNEL,
        "llvm.mlir.global": llvm_globals.GLOBAL,
    }
    rule = RULES.get(name) or RULES.get(name.partition(".")[0] + ".*")
    return declared.get(name, rule and rule.honours)


@pytest.mark.parametrize("bindings", ["default", "iree", "mlir19"])
def test_no_rule_is_silent_about_an_attribute(bindings):
    audited, undecided = set(), []
    for name, attribute, optional in definitions(generated_classes(bindings)):
        honours = honours_of(name)
        if honours is None or "winograd" in name or attribute == "operandSegmentSizes":
            continue
        audited.add(name)
        honoured = attribute in {entry.partition(" ")[0] for entry in honours}
        refused = name.startswith("llvm.") or attribute in REFUSED.get(name.partition(".")[0], "").split()
        if not honoured and not (optional and refused):
            undecided.append(f"{name} {attribute}{'' if optional else ' (always there)'}")
    assert not undecided, ", ".join(sorted(undecided))
    assert len(audited) > 200


def test_an_attribute_that_is_not_honoured_stops_the_run():
    module = """func.func @main(%m: memref<i32>) -> i32 {
      %r = "memref.load"(%m) <{invariant = true}> : (memref<i32>) -> i32
      return %r : i32
    }"""
    result = run(module, 1)
    assert (result.status, result.obstacle) == ("unsupported", "op")
    assert result.reason.startswith("memref.load has the attribute `invariant = true`")
