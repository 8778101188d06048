"""What compiled code, the runtime and the parent must agree on."""

ARENA_BYTES = 1 << 36
#: The table of bounds has one entry for this many low address bits, whatever the size of a real page.
TABLE_SHIFT = 12
#: So many bytes at `wb_fill` hold the fill byte.
FILL_BYTES = 4096
STACK_BYTES = 8 << 20
#: It fills a table with the addresses of the module's globals.
GLOBALS_FUNCTION = "wb_list_globals"


def longest_wait(seconds: float) -> float:
    """How long a run may take by the wall clock, if it may use `seconds` of CPU time."""
    return 20 * seconds + 60
