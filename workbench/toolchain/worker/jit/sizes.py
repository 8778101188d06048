"""What compiled code, the runtime and the parent must agree on."""

ARENA_BYTES = 1 << 36
#: The table of bounds has one entry for this many low address bits, whatever the size of a real page.
TABLE_SHIFT = 12
#: So many bytes at `wb_fill` hold the fill byte.
FILL_BYTES = 4096
STACK_BYTES = 8 << 20
#: It fills a table with the addresses of the module's globals.
GLOBALS_FUNCTION = "wb_list_globals"
#: Traced code writes its notes at `wb_notes`. The header starts with the number of stores so far.
NOTES_BYTES, NOTES_HEADER = 1 << 28, 80
TAP_PREFIX = "wb_tap_"


def longest_wait(seconds: float) -> float:
    """How long a run may take by the wall clock, if it may use `seconds` of CPU time."""
    return 20 * seconds + 60
