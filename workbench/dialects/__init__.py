"""Packs of rules. They import only `workbench.extend`, as a pack of another distribution would."""
