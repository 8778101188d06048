"""The worker's script: `start.py PACKAGE` serves one session, `start.py PACKAGE SOCKET` forks many."""

import importlib
import os
import sys
import types


def main() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    package = sys.modules["workbench_worker"] = types.ModuleType("workbench_worker")
    package.__path__ = [folder]
    serve = importlib.import_module("workbench_worker.serve")
    if sys.argv[1]:
        importlib.import_module("workbench_worker.mlir_api").load(sys.argv[1])
    if len(sys.argv) > 2:
        importlib.import_module("workbench_worker.fork_server").run(int(sys.argv[2]), serve.serve)
        os._exit(0)  # Tearing MLIR down takes time, and can crash.
    else:
        serve.serve()


if __name__ == "__main__":
    main()
