"""The default training step, side by side with that of another checkout.

git worktree add ../released COMMIT
python benchmarks/steps.py ../released
"""

import os
import subprocess
import sys
from pathlib import Path

from harness import report

_ROUNDS = 4  # the least time counts, since other work on the machine only adds to it
_PROGRAM = """
from harness import step_seconds
from kgc_pyg.datasets import resolve
from kgc_pyg.training import build_model, choose_recipe

for data in ("fb15k-237", "wn18rr"):
    graph = resolve(data)
    for name in ("optice", "complex"):
        recipe = choose_recipe(name, graph)
        sizes = graph.num_nodes, graph.num_relations
        model = build_model(name, *sizes, recipe.model, recipe.reciprocal)
        print(f"{data} {name}={step_seconds(model, graph, recipe)}")
"""


def step_times(checkout: Path) -> dict[str, float]:
    env = {**os.environ, "PYTHONPATH": str(checkout / "benchmarks")}
    output = subprocess.check_output([sys.executable, "-c", _PROGRAM], cwd=checkout, env=env)
    return {
        key: float(value) for key, value in (x.split("=") for x in output.decode().splitlines())
    }


if __name__ == "__main__":
    checkouts = {"this": Path(__file__).resolve().parents[1], "other": Path(sys.argv[1]).resolve()}
    rounds = [{side: step_times(path) for side, path in checkouts.items()} for _ in range(_ROUNDS)]
    for key in rounds[0]["this"]:
        row = {side: min(x[side][key] for x in rounds) for side in checkouts}
        report("speed", {f"default step {key}": {**row, "speedup": row["other"] / row["this"]}})
