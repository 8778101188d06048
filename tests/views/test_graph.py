from xml.etree import ElementTree

import pytest

from tests.support import model_trace, snapshot
from workbench.errors import WorkbenchError
from workbench.ir.snapshot import Snapshot
from workbench.views import graph
from workbench.views.graph import GraphOptions, dataflow_graph


def groups(drawn):
    return {node.get("id"): node for node in ElementTree.fromstring(drawn.svg()).iter() if node.get("id")}


def test_nodes_carry_ids_shapes_and_colours():
    module = model_trace("mlp").stages[0].ir
    generic = next(op for op in module.tree.ops if op.name == "linalg.generic")
    folded = dataflow_graph(module, GraphOptions(status={generic.id + 1: "added"}))
    nodes = groups(folded)
    assert {"folded", "status-modified"} <= set(nodes[f"op-{generic.id}"].get("class").split())
    assert f"op-{generic.id + 1}" not in nodes
    assert 'label="8x64xf32"' in folded.dot
    options = GraphOptions(folded=folded.folded - {generic.id}, errors={generic.id + 1: float("nan")})
    nodes = groups(dataflow_graph(module, options))
    assert f"region-{generic.id}" in nodes
    assert "error-4" in nodes[f"op-{generic.id + 1}"].get("class")


def test_a_large_function_shows_the_neighbourhood():
    module = model_trace("mlp").stages[-1].ir
    focus = [op for op in module.tree.ops if op.name == "llvm.fmul"][-1]
    drawn = dataflow_graph(module, GraphOptions(focus=focus.id, max_nodes=20))
    assert {focus.id, *(value.owner.id for value in focus.operands)} <= set(drawn.shown)
    assert len(drawn.shown) <= 21
    assert "Showing" in drawn.note
    assert "focus" in groups(drawn)[f"op-{focus.id}"].get("class")
    assert len(dataflow_graph(module, GraphOptions(focus=focus.parent.id, max_nodes=20)).shown) == 20


def test_user_text_stays_text():
    module = snapshot(r'func.func private @"<b>&lt;\22];\\N-->\0A"()')
    texts = [node.text for node in groups(dataflow_graph(module))["op-1"].iter() if node.tag.endswith("text")]
    assert texts == ['func.func @<b>&lt;"];\\N-->\ufffd']


def test_what_cannot_be_drawn_is_refused(monkeypatch):
    module = model_trace("mlp").stages[0].ir
    with pytest.raises(WorkbenchError, match="text only"):
        dataflow_graph(Snapshot(module.text, module.constants))
    with pytest.raises(WorkbenchError, match="from 1 to 400"):
        dataflow_graph(module, GraphOptions(max_nodes=10_000))
    monkeypatch.setattr(graph, "LAYOUT_SECONDS", 0.001)
    with pytest.raises(WorkbenchError, match="did not finish"):
        dataflow_graph(module).svg()
