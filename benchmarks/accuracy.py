"""Runs `kgc-pyg train` with the arguments given, and records its metrics, time and memory.

python benchmarks/accuracy.py fb15k-237 --model optice --max-minutes 5
"""

import sys

from harness import command, report

if __name__ == "__main__":
    result = command("train", *sys.argv[1:])
    del result["recipe"]
    shown = sys.argv[1:]
    if "--out" in shown:
        del shown[shown.index("--out") : shown.index("--out") + 2]
    report("accuracy", {" ".join(shown): result})
