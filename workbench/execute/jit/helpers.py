"""The native half of the runtime, in the LLVM dialect. A module gets only the parts that it names."""

from workbench.toolchain.worker.jit.sizes import ARENA_BYTES, FILL_BYTES, NOTES_BYTES, TABLE_SHIFT

#: What the worker supplies by address.
_IMPORTS = {
    "wb_state": "llvm.mlir.global external @wb_state() : !llvm.array<3 x i64>",
    "wb_fill": f"llvm.mlir.global external constant @wb_fill() : !llvm.array<{FILL_BYTES} x i8>",
    "wb_arena": "llvm.mlir.global external @wb_arena() : !llvm.array<0 x i8>",
    "wb_bounds": "llvm.mlir.global external @wb_bounds() : !llvm.array<0 x i64>",
    "wb_notes": f"llvm.mlir.global external @wb_notes() : !llvm.array<{NOTES_BYTES} x i8>",
    "wb_enough": "llvm.func @wb_enough()",
    "wb_allocate": "llvm.func @wb_allocate(i64, i64, i64) -> (!llvm.ptr {llvm.noalias})",
    "wb_dead_stack": "llvm.func @wb_dead_stack(i64) -> !llvm.ptr",
    "wb_out_of_steps": "llvm.func @wb_out_of_steps()",
    "wb_too_long": "llvm.func @wb_too_long()",
    "wb_bad_access": "llvm.func @wb_bad_access(i64, i64)",
    "wb_outside": "llvm.func @wb_outside(i64, i64, i64, i64)",
}

#: A loop looks at the budget once in so many steps.
_STEP_BATCH = 4096
#: The slot of a watched load holds the time, the address, the size and so many bytes of what it read.
READ_BYTES = 64
SLOT_BYTES = 24 + READ_BYTES
_INLINED = 'attributes {passthrough = ["alwaysinline"]}'

_COUNT = """
    %state = llvm.mlir.addressof @wb_state : !llvm.ptr
    llvm.store volatile %tag, %state : i64, !llvm.ptr
    %budget = llvm.getelementptr %state[1] : (!llvm.ptr) -> !llvm.ptr, i64
    %had = llvm.load %budget : !llvm.ptr -> i64
    %zero = llvm.mlir.constant(0 : i64) : i64
    %one = llvm.mlir.constant(1 : i64) : i64
    %left = llvm.sub %had, %one : i64
    llvm.store %left, %budget : i64, !llvm.ptr
    %spent = llvm.icmp "slt" %left, %zero : i64
    llvm.cond_br %spent, ^spent, ^sized
  ^spent:
    llvm.call @wb_too_long() : () -> ()
    llvm.unreachable
  ^fine:
    llvm.return
  ^sized:
    %address = llvm.ptrtoint %pointer : !llvm.ptr to i64
    %empty = llvm.icmp "eq" %size, %zero : i64
    llvm.cond_br %empty, ^fine, ^check
  ^check:"""

_HIT = "".join(
    f"""
    %field{place} = llvm.getelementptr %notes[{place}] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %{value}, %field{place} : i64, !llvm.ptr"""
    for place, value in enumerate(("next", "now", "op", "address", "offset", "size", "byte"), 2)
)

_HELPERS = {
    "wb_check": f"""
  llvm.func internal @wb_check(%pointer: !llvm.ptr, %size: i64, %tag: i64) {{{_COUNT}
    %arena = llvm.mlir.addressof @wb_arena : !llvm.ptr
    %first = llvm.ptrtoint %arena : !llvm.ptr to i64
    %offset = llvm.sub %address, %first : i64
    %length = llvm.mlir.constant({ARENA_BYTES} : i64) : i64
    %guarded = llvm.icmp "ult" %offset, %length : i64
    llvm.cond_br %guarded, ^look_up, ^fine
  ^look_up:
    %shift = llvm.mlir.constant({TABLE_SHIFT} : i64) : i64
    %page = llvm.lshr %offset, %shift : i64
    %table = llvm.mlir.addressof @wb_bounds : !llvm.ptr
    %low_at = llvm.getelementptr %table[%page, 0] : (!llvm.ptr, i64) -> !llvm.ptr, !llvm.array<2 x i64>
    %high_at = llvm.getelementptr %low_at[1] : (!llvm.ptr) -> !llvm.ptr, i64
    %low = llvm.load %low_at : !llvm.ptr -> i64
    %high = llvm.load %high_at : !llvm.ptr -> i64
    %end = llvm.add %address, %size : i64
    %below = llvm.icmp "ult" %address, %low : i64
    %above = llvm.icmp "ugt" %end, %high : i64
    %bad = llvm.or %below, %above : i1
    llvm.cond_br %bad, ^bad, ^fine
  ^bad:
    llvm.call @wb_bad_access(%address, %size) : (i64, i64) -> ()
    llvm.unreachable
  }}""",
    "wb_check_within": f"""
  llvm.func internal @wb_check_within(%pointer: !llvm.ptr, %base: !llvm.ptr, %size: i64, %tag: i64,
                                      %length: i64, %op: i64) {{{_COUNT}
    %first = llvm.ptrtoint %base : !llvm.ptr to i64
    %offset = llvm.sub %address, %first : i64
    %end = llvm.add %offset, %size : i64
    %below = llvm.icmp "slt" %offset, %zero : i64
    %above = llvm.icmp "sgt" %end, %length : i64
    %bad = llvm.or %below, %above : i1
    llvm.cond_br %bad, ^bad, ^fine
  ^bad:
    llvm.call @wb_outside(%offset, %size, %length, %op) : (i64, i64, i64, i64) -> ()
    llvm.unreachable
  }}""",
    "wb_step": f"""
  llvm.func internal @wb_step(%counter: !llvm.ptr) {_INLINED} {{
    %had = llvm.load %counter : !llvm.ptr -> i64
    %one = llvm.mlir.constant(1 : i64) : i64
    %now = llvm.add %had, %one : i64
    llvm.store %now, %counter : i64, !llvm.ptr
    %batch = llvm.mlir.constant({_STEP_BATCH} : i64) : i64
    %due = llvm.icmp "sge" %now, %batch : i64
    llvm.cond_br %due weights([1, {_STEP_BATCH}]), ^due, ^fine
  ^due:
    llvm.call @wb_spend(%counter) : (!llvm.ptr) -> ()
    llvm.br ^fine
  ^fine:
    llvm.return
  }}""",
    "wb_count": f"""
  llvm.func internal @wb_count(%counter: !llvm.ptr) {_INLINED} {{
    %had = llvm.load %counter : !llvm.ptr -> i64
    %one = llvm.mlir.constant(1 : i64) : i64
    %now = llvm.add %had, %one : i64
    llvm.store %now, %counter : i64, !llvm.ptr
    llvm.return
  }}""",
    "wb_spend": f"""
  llvm.func internal @wb_spend(%counter: !llvm.ptr) {_INLINED} {{
    %state = llvm.mlir.addressof @wb_state : !llvm.ptr
    %budget = llvm.getelementptr %state[2] : (!llvm.ptr) -> !llvm.ptr, i64
    %had = llvm.load %budget : !llvm.ptr -> i64
    %steps = llvm.load %counter : !llvm.ptr -> i64
    %left = llvm.sub %had, %steps : i64
    %zero = llvm.mlir.constant(0 : i64) : i64
    llvm.store %left, %budget : i64, !llvm.ptr
    llvm.store %zero, %counter : i64, !llvm.ptr
    %spent = llvm.icmp "slt" %left, %zero : i64
    llvm.cond_br %spent, ^spent, ^fine
  ^spent:
    llvm.call @wb_out_of_steps() : () -> ()
    llvm.unreachable
  ^fine:
    llvm.return
  }}""",
    "wb_loading": f"""
  llvm.func internal @wb_loading(%pointer: !llvm.ptr, %size: i64, %offset: i64) {_INLINED} {{
    %notes = llvm.mlir.addressof @wb_notes : !llvm.ptr
    %slot = llvm.getelementptr %notes[%offset] : (!llvm.ptr, i64) -> !llvm.ptr, i8
    %hit_at = llvm.getelementptr %notes[3] : (!llvm.ptr) -> !llvm.ptr, i64
    %hit = llvm.load %hit_at : !llvm.ptr -> i64
    %then = llvm.load %slot : !llvm.ptr -> i64
    %fed_it = llvm.icmp "ult" %then, %hit : i64
    llvm.cond_br %fed_it, ^keep, ^note
  ^keep:
    %length = llvm.mlir.constant({SLOT_BYTES} : i64) : i64
    %second = llvm.getelementptr %slot[{SLOT_BYTES}] : (!llvm.ptr) -> !llvm.ptr, i8
    "llvm.intr.memcpy"(%second, %slot, %length) <{{isVolatile = false}}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
    llvm.br ^note
  ^note:
    %now = llvm.load %notes : !llvm.ptr -> i64
    llvm.store %now, %slot : i64, !llvm.ptr
    %address_at = llvm.getelementptr %slot[1] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %pointer, %address_at : !llvm.ptr, !llvm.ptr
    %size_at = llvm.getelementptr %slot[2] : (!llvm.ptr) -> !llvm.ptr, i64
    llvm.store %size, %size_at : i64, !llvm.ptr
    %data_at = llvm.getelementptr %slot[3] : (!llvm.ptr) -> !llvm.ptr, i64
    %most = llvm.mlir.constant({READ_BYTES} : i64) : i64
    %kept = llvm.intr.umin(%size, %most) : (i64, i64) -> i64
    "llvm.intr.memcpy"(%data_at, %pointer, %kept) <{{isVolatile = false}}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
    llvm.return
  }}""",
    "wb_stored": f"""
  llvm.func internal @wb_stored(%pointer: !llvm.ptr, %size: i64, %op: i64) {_INLINED} {{
    %notes = llvm.mlir.addressof @wb_notes : !llvm.ptr
    %then = llvm.load %notes : !llvm.ptr -> i64
    %until_at = llvm.getelementptr %notes[2] : (!llvm.ptr) -> !llvm.ptr, i64
    %until = llvm.load %until_at : !llvm.ptr -> i64
    %late = llvm.icmp "uge" %then, %until : i64
    llvm.cond_br %late, ^late, ^count
  ^late:
    llvm.call @wb_enough() : () -> ()
    llvm.unreachable
  ^count:
    %one = llvm.mlir.constant(1 : i64) : i64
    %now = llvm.add %then, %one : i64
    llvm.store %now, %notes : i64, !llvm.ptr
    %watched_at = llvm.getelementptr %notes[1] : (!llvm.ptr) -> !llvm.ptr, i64
    %watched = llvm.load %watched_at : !llvm.ptr -> i64
    %address = llvm.ptrtoint %pointer : !llvm.ptr to i64
    %offset = llvm.sub %watched, %address : i64
    %is_hit = llvm.icmp "ult" %offset, %size : i64
    llvm.cond_br %is_hit, ^hit, ^fine
  ^hit:
    %byte_at = llvm.getelementptr %pointer[%offset] : (!llvm.ptr, i64) -> !llvm.ptr, i8
    %narrow = llvm.load %byte_at : !llvm.ptr -> i8
    %byte = llvm.zext %narrow : i8 to i64
    %first_at = llvm.getelementptr %notes[9] : (!llvm.ptr) -> !llvm.ptr, i64
    %first = llvm.load %first_at : !llvm.ptr -> i1
    %next = llvm.select %first, %now, %until : i1, i64{_HIT}
    llvm.br ^fine
  ^fine:
    llvm.return
  }}""",
    "wb_at": """
  llvm.func internal @wb_at(%tag: i64) {
    %state = llvm.mlir.addressof @wb_state : !llvm.ptr
    llvm.store volatile %tag, %state : i64, !llvm.ptr
    llvm.return
  }""",
    "wb_fill_stack": """
  llvm.func internal @wb_fill_stack(%pointer: !llvm.ptr, %size: i64) {
    %fill = llvm.mlir.addressof @wb_fill : !llvm.ptr
    %byte = llvm.load %fill : !llvm.ptr -> i8
    "llvm.intr.memset"(%pointer, %byte, %size) <{isVolatile = false}> : (!llvm.ptr, i8, i64) -> ()
    llvm.return
  }""",
}

#: LLVM calls these to round to bf16, and expects the bits in the low half of a float register.
_BF16 = """
  llvm.func @__truncsfbf2(%value: f32) -> f32 {
    %bits = llvm.bitcast %value : f32 to i32
    %one = llvm.mlir.constant(1 : i32) : i32
    %sixteen = llvm.mlir.constant(16 : i32) : i32
    %below_half = llvm.mlir.constant(32767 : i32) : i32
    %quiet_nan = llvm.mlir.constant(32704 : i32) : i32
    %top = llvm.lshr %bits, %sixteen : i32
    %odd = llvm.and %top, %one : i32
    %bias = llvm.add %below_half, %odd : i32
    %biased = llvm.add %bits, %bias : i32
    %rounded = llvm.lshr %biased, %sixteen : i32
    %is_nan = llvm.fcmp "uno" %value, %value : f32
    %signed_nan = llvm.or %top, %quiet_nan : i32
    %chosen = llvm.select %is_nan, %signed_nan, %rounded : i1, i32
    %result = llvm.bitcast %chosen : i32 to f32
    llvm.return %result : f32
  }
  llvm.func @__truncdfbf2(%value: f64) -> f32 {
    // Rounding to odd on the way keeps the second rounding from going wrong.
    %bits = llvm.bitcast %value : f64 to i64
    %dropped = llvm.mlir.constant(68719476735 : i64) : i64
    %rest = llvm.and %bits, %dropped : i64
    %carried = llvm.add %rest, %dropped : i64
    %sticky = llvm.or %bits, %carried : i64
    %kept = llvm.mlir.constant(-68719476736 : i64) : i64
    %odd = llvm.and %sticky, %kept : i64
    %wide = llvm.bitcast %odd : i64 to f64
    %narrow = llvm.fptrunc %wide : f64 to f32
    %result = llvm.call @__truncsfbf2(%narrow) : (f32) -> f32
    llvm.return %result : f32
  }"""


def add_helpers(text: str, *, optimised: bool) -> tuple[str, list[str]]:
    """The module with the helpers that it calls, and the symbols that the worker must supply for them."""
    called = "".join(code for name, code in _HELPERS.items() if f"@{name}(" in text)
    added = "".join(code for name, code in _HELPERS.items() if f"@{name}(" in text or f"@{name}(" in called)
    added = added if optimised else added.replace(_INLINED, "")
    imports = [name for name in _IMPORTS if f"@{name}" in text or f"@{name}" in added]
    added += "".join(f"\n  {_IMPORTS[name]}" for name in imports)
    if "bf16" in text and "@__truncsfbf2" not in text:
        added += _BF16
    end = text.rindex("\n}")
    return text[:end] + added + text[end:], imports
