"""Values at run time, and arithmetic on them."""
