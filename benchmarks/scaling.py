"""Time and peak memory as a generated graph grows.

python benchmarks/scaling.py steps                 a step at k=64, at each size
python benchmarks/scaling.py train [ENTITIES ...]  from a file to metrics, by command
"""

import sys
import tempfile
import time
from pathlib import Path

import synthetic
from harness import command, report, step_seconds

import kgc_pyg
from kgc_pyg.training import build_model, choose_recipe

SIZES = (10**4, 10**5, 10**6)


def steps() -> None:
    """With the settings that a million entities get, at every size."""
    recipes = {}
    for size in reversed(SIZES):
        graph, row = kgc_pyg.read(synthetic.generate(size)), {}
        for name in ("optice", "reade"):
            recipe = recipes.setdefault(
                name, choose_recipe(name, graph, None, {"hidden_channels": 64})
            )
            sizes = graph.num_nodes, graph.num_relations
            model = build_model(name, *sizes, recipe.model, tensors=graph.to_dict())
            row[f"{name}_step"] = step_seconds(model, graph, recipe, 60 if name == "optice" else 10)
            row[f"{name}_batch"] = recipe.batch_size
        report("scaling", {f"steps {size}": row})


def train(*sizes: str) -> None:
    for size in map(int, sizes or SIZES):
        same_width = ["--set=hidden_channels=64"] * (size < 10**6)  # a million get that unasked
        with tempfile.TemporaryDirectory() as folder:
            path = synthetic.write(Path(folder, "graph.tsv"), size)
            limit = "--max-minutes", max(4 * size / 10**6, 0.2)
            result = command("train", path, *limit, *same_width)
            start = time.perf_counter()
            kgc_pyg.read(path)
            result["read_seconds"] = time.perf_counter() - start
        result["hidden_channels"] = result.pop("recipe")["hidden_channels"]
        report("scaling", {f"train {size}": result})


if __name__ == "__main__":
    {"steps": steps, "train": train}[sys.argv[1]](*sys.argv[2:])
