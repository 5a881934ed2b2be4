"""Whether suggestions, doubts and probabilities are right. DATA is a file or a data set's name.

python benchmarks/suggestions.py discover DATA [TRAIN OPTIONS]  with 5% of the facts hidden
python benchmarks/suggestions.py audit DATA [TRAIN OPTIONS]     with 2% of the tails swapped
python benchmarks/suggestions.py classify RUN                   against CoDEx-M's false triples
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import command, report

import kgc_pyg
from kgc_pyg.data.vocabulary import Vocabulary

ROLES = ["head", "relation", "tail"]
SEED = 2027


def facts_of(data: str) -> pd.DataFrame:
    graph = kgc_pyg.datasets.resolve(data)
    return Vocabulary(graph).frame(graph.rows("all"))


def trained(facts: pd.DataFrame, options: tuple[str, ...]) -> kgc_pyg.Run:
    with tempfile.TemporaryDirectory() as folder:
        facts.to_csv(path := Path(folder, "facts.csv"), index=False)
        command("train", path, "--no-test", "--out", Path(folder, "run"), *options)
        return kgc_pyg.load(Path(folder, "run"))


def is_among(frame: pd.DataFrame, facts: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(frame[ROLES]).isin(pd.MultiIndex.from_frame(facts[ROLES]))


def discover(data: str, *options: str) -> None:
    facts = facts_of(data)
    hidden = np.random.default_rng(SEED).random(len(facts)) < 0.05
    run, start = trained(facts[~hidden], options), time.perf_counter()
    found = run.discover(k=10_000)
    row = {"seconds": time.perf_counter() - start}
    found["hidden"] = is_among(found, facts[hidden])
    row |= {f"best {k}": found["hidden"][:k].mean() for k in (100, 1000)}
    bands = found.groupby((found["probability"] * 10).astype(int).clip(upper=9))
    row["bands"] = [[len(x), float(x["probability"].mean()), x["hidden"].mean()] for _, x in bands]
    if "gender" in run.graph.relation_names:
        filled = facts[~hidden].query("relation == 'gender'").assign(tail="")
        second = run.predict(queries=filled, k=3, probability=True)["probability"]
        row["second gender"] = float(second.max())
    report("suggestions", {" ".join(["discover", Path(data).name, *options]): row})


def audit(data: str, *options: str) -> None:
    """A swapped tail is any other tail of its relation, each as likely as the next."""
    facts, random = facts_of(data), np.random.default_rng(SEED)
    tails = facts.groupby("relation")["tail"].unique()
    wrong = facts[random.random(len(facts)) < 0.02].copy()
    wrong["tail"] = [random.choice(tails[relation]) for relation in wrong["relation"]]
    wrong = wrong[~is_among(wrong, facts)]
    run = trained(pd.concat([facts.drop(wrong.index), wrong]), options)
    start = time.perf_counter()
    doubts = run.audit(len(facts) // 100)
    row = {"seconds": time.perf_counter() - start, "train_seconds": run.record["seconds"]}
    row["swapped"] = is_among(doubts, wrong).mean()
    report("suggestions", {" ".join(["audit", Path(data).name, *options]): row})


def classify(folder: str) -> None:
    run = kgc_pyg.load(folder)
    report("suggestions", {f"classify {run.graph.dataset}": run.classify()})


if __name__ == "__main__":
    {"discover": discover, "audit": audit, "classify": classify}[sys.argv[1]](*sys.argv[2:])
