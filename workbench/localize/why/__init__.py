"""After "which pass": which rewrite inside it, which earlier passes it takes, and what cures it."""
