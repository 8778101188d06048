# The pytest plugin would replay the bundle in there, and it holds a failure on purpose.
collect_ignore = ["data"]
