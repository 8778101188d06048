"""Triages each file of StableHLO's own test data, as it is, through `inline,cse`. None should be blamed.

python -m benchmarks.stablehlo_testdata CHECKOUT [EVERY]      CHECKOUT: of github.com/openxla/stablehlo
"""

import sys
from collections import Counter
from pathlib import Path

import workbench as wb
from workbench.errors import WorkbenchError


def main(checkout, every="1"):
    folder = Path(checkout) / "stablehlo/testdata"
    files, verdicts = sorted(folder.rglob("*.mlir"))[:: int(every)], Counter()
    if not files:
        return f"{folder} holds no .mlir file."
    for file in files:
        try:
            finding = wb.triage(file, "inline,cse").finding
            verdict, words = finding.verdict, " ".join((finding.summary, *finding.unchecked[:1]))
        except WorkbenchError as error:
            verdict, words = "refused", str(error).partition("\n")[0].removeprefix(str(file))
        verdicts[verdict] += 1
        if verdict != "ok":
            print(f"{file.relative_to(folder)}: {verdict}: {words[:300]}", flush=True)
    print(f"{len(files)} files: {dict(verdicts.most_common())}; {verdicts['ok'] / len(files):.1%} ok")
    return None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
