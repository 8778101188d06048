"""An executor of one's own: a board that runs functions marked {board.scale = N} by multiplying."""

from workbench import extend


@extend.register_executor
class Board:
    name, title, abilities = "board", "the board", extend.Abilities(independent=True)

    def __init__(self, setting):
        pass

    def run(self, call):
        function = next(op for op in call.ir.tree.ops if op.symbol == call.signature.entry)
        if "board.scale" not in function.attributes:
            return extend.Run(self.name, "unsupported", reason="it is not meant for the board")
        scale = extend.integer(function.attributes["board.scale"])
        return extend.Run(self.name, "ok", (call.arguments[0] * scale,))

    def close(self):
        pass
