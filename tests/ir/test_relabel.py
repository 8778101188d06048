from workbench.ir.locations import OpRef, labels
from workbench.ir.parser import parse_generic
from workbench.ir.relabel import op_ids, relabel, without_locations

GENERIC = """"builtin.module"() ({
  "my.loop"() <{start = loc("a":1:1), text = " loc(unknown)"}> ({
  ^bb0(%i: index loc("a":2:2)):
    %0:2 = "my.pair"() : () -> (i1, i1) loc(fused["a":3:3, "b)":4:4])
  }, {
  }) : () -> () loc(unknown)
}) : () -> () loc("a":0:0)
"""


def test_each_op_gets_its_own_label():
    ops = parse_generic(relabel(GENERIC, 7)).ops
    assert [labels(op.location) for op in ops] == [[OpRef(7, op.id)] for op in ops]
    assert op_ids(GENERIC) == {op.line: op.id for op in ops}


def test_a_location_that_is_data_stays():
    bare = without_locations(GENERIC)
    assert bare.count("loc(") == 2 and '{start = loc("a":1:1), text = " loc(unknown)"}' in bare
