"""Runs the benchmarks, each in a process of its own: `make bench`, or `make bench ARGS="speed sound"`."""

import pkgutil
import subprocess
import sys

import benchmarks

#: Not measurements, or in need of a package that the project does not install.
LEFT_OUT = ("__main__", "planting", "measuring", "fuzz", "stablehlo_testdata")

names = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name not in LEFT_OUT]
failed = []
for name in sys.argv[1:] or sorted(names, key=lambda name: name != "speed"):
    print(f"\n== {name} ==", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"These did not finish: {', '.join(failed)}" if failed else 0)
