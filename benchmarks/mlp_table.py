"""An MLP in NumPy against a plain, a tiled and vectorised, and an OpenMP pipeline. Run it on a quiet machine."""

import sys

import workbench as wb


def main() -> None:
    comparison = wb.demo("compare")
    print(comparison.markdown() if "--markdown" in sys.argv else comparison)
    if "openmp" not in comparison:
        raise SystemExit("The OpenMP runtime is missing, so its row is. Install libomp-dev.")
    if comparison.outcome != "ok":
        raise SystemExit("A variant is not right.")


if __name__ == "__main__":
    main()
