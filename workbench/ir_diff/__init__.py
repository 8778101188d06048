"""Two op trees, or two texts, to a Diff."""

from workbench.ir_diff.compare import diff, normal_form
from workbench.ir_diff.model import Change, Detail, Diff, Row
from workbench.ir_diff.plain import text_diff

__all__ = ["Change", "Detail", "Diff", "Row", "diff", "normal_form", "text_diff"]
