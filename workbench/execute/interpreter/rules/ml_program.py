"""The ml_program dialect, outside of graph regions."""

from workbench.execute.interpreter.core.calls import register_function
from workbench.execute.interpreter.core.conventions import register_global, register_terminator

register_function("ml_program.func")
register_terminator("ml_program.return")
register_global("ml_program.global_load", "ml_program.global_store", symbol="global", initial="value")
register_global("ml_program.global_load_const", None, symbol="global", initial="value")
