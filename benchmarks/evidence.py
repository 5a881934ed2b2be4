"""What evidence adds, beyond the runs of accuracy.py.

python benchmarks/evidence.py inductive      --model rules on GraIL's eight splits
python benchmarks/evidence.py graphs         with and without, on graphs that nothing was tuned on
python benchmarks/evidence.py ablation RUN   the stage fitted again, less each group of features
python benchmarks/evidence.py demo           train demo with nothing compiled yet, and again
"""

import os
import sys
import tempfile
from pathlib import Path

import synthetic
import torch
from harness import command, report, watched

import kgc_pyg
from kgc_pyg.evaluation import inference
from kgc_pyg.evaluation.evaluator import Evaluator
from kgc_pyg.evidence.examiner import Facts
from kgc_pyg.evidence.fitting import fit_evidence
from kgc_pyg.nn import scorer

_ABLATION_SECONDS = 45


def inductive() -> None:
    for name in (f"{data}_v{i}" for data in ("fb237", "wn18rr") for i in range(1, 5)):
        with tempfile.TemporaryDirectory() as run:
            trained = command("train", name, "--model=rules", "--no-test", "--out", run)
            result = command("evaluate", run, "--on", f"{name}_ind")
        row = {key: result[key] for key in ("mrr", "hits@1", "hits@10", "triples")}
        row |= {
            "train_seconds": trained["wall_seconds"],
            "evaluate_seconds": result["wall_seconds"],
        }
        report("evidence", {f"inductive {name}": row})


def graphs(*names: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        generated = synthetic.write(Path(folder, "graph.tsv"), 20_000, 1000)
        sources = {
            "umls": ["umls"],
            "wn18": ["wn18", "--max-minutes=1"],
            "generated, 20,000 entities and 1,000 relations": [generated, "--max-minutes=1"],
            "generated": [generated],
        }
        for name in names or sources:
            row = {
                option: command("train", *sources[name], f"--{option}")["mrr"]
                for option in ("evidence", "no-evidence")
            }
            report("evidence", {f"graph {name}": row})


def ablation(folder: str) -> None:
    """Out of fold on the validation split, with a short time for each fit."""
    run, row = kgc_pyg.load(folder), {}
    graph = run.graph
    facts = Facts(graph.triples(), graph.num_nodes, graph.num_relations)
    evaluator = Evaluator(graph, torch.device("cpu"))
    subset = torch.arange(0, len(graph.valid_triples), len(graph.valid_triples) // 5000 + 1)
    with inference(run.model):
        model = scorer(run.model)
        row["model alone"] = (1 / evaluator.ranks(model, "valid", subset)).mean().item()
        for without in ((), ("model",), ("paths",), ("constants",), ("roles",), ("links",)):
            torch.manual_seed(0)
            evidence = fit_evidence(graph, model, _ABLATION_SECONDS, without=without)
            ranked = evidence.out_of_fold(evidence.scorer(facts, model))
            mrr = (1 / evaluator.ranks(ranked, "valid", subset)).mean().item()
            row[f"without {without[0]}" if without else "all"] = mrr
    report("evidence", {f"ablation {graph.dataset}": row})


def demo() -> None:
    line, row = [sys.executable, "-m", "kgc_pyg", "train", "demo"], {}
    with tempfile.TemporaryDirectory() as cache:
        env = {**os.environ, "NUMBA_CACHE_DIR": cache, "PATH": cache, "CC": "none", "CXX": "none"}
        for name in ("first_seconds", "later_seconds"):
            row[name] = watched(line, env)[1]["wall_seconds"]
    report("evidence", {"demo": row})


if __name__ == "__main__":
    jobs = {"inductive": inductive, "graphs": graphs, "ablation": ablation, "demo": demo}
    jobs[sys.argv[1]](*sys.argv[2:])
