"""Names the op and the cause, and words the finding."""
