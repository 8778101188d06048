"""The sizes on which compiled code and the runtime must agree."""

ARENA_BYTES = 1 << 36
#: The table of bounds has one entry for this many low address bits, whatever the size of a real page.
TABLE_SHIFT = 12
#: So many bytes at `wb_fill` hold the fill byte.
FILL_BYTES = 4096
STACK_BYTES = 8 << 20
