"""Keeping a run current, beside training again.

python benchmarks/changes.py warm DATA [SHARE]     a warm start after that share of facts changes
python benchmarks/changes.py placing DATA [MODEL]  placing new entities, and what it does to others

DATA is a data set, or a CSV file with a header and one fact in each row.
"""

import resource
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from harness import command, report, seconds

import kgc_pyg
from kgc_pyg.data import KnowledgeGraph
from kgc_pyg.data.readers import read_named
from kgc_pyg.data.vocabulary import Vocabulary
from kgc_pyg.datasets import DATASETS, resolve
from kgc_pyg.run.jobs.kept_split import fact_keys


def _table(data: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows, with any further columns, and `[n, 2]` codes of their entities."""
    if data in DATASETS:
        graph = resolve(data)
        return Vocabulary(graph).frame(graph.rows("all")), graph.rows("all")[:, ::2].numpy()
    return pd.read_csv(data, dtype=str, keep_default_na=False), read_named(data).codes[:, ::2]


def _trained(*arguments: Any) -> dict[str, float]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    result = command("train", *arguments)
    row = {key: result[key] for key in ("mrr", "triples", "steps", "seconds", "wall_seconds")}
    row["cpu_seconds"] = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return row | {"without_evidence": result["without_evidence"]["mrr"]}


def warm(data: str, share: str = "0.02") -> None:
    """A quarter of the change is removed facts, half added, and a quarter those of new entities."""
    (rows, ends), random, quarter = _table(data), np.random.default_rng(0), float(share) / 4
    degree = np.bincount(ends.ravel())
    order = random.permutation(np.flatnonzero(degree <= 50))
    new = order[degree[order].cumsum() <= quarter * len(rows)]
    theirs, draw = np.isin(ends, new).any(axis=1), random.random(len(rows))
    with tempfile.TemporaryDirectory() as work:
        before, after, run = (Path(work, name) for name in ("before.csv", "after.csv", "run"))
        rows[~theirs & (draw >= 2 * quarter)].to_csv(before, index=False)
        rows[theirs | (draw < 1 - quarter)].to_csv(after, index=False)
        _trained(before, "--out", run)
        full = _trained(after, "--out", Path(work, "full"))
        started = _trained(after, "--start-from", run, "--out", Path(work, "warm"))
        # Where the warm start had to change the split, this compares the two on the same triples.
        same = kgc_pyg.load(Path(work, "full")), kgc_pyg.load(Path(work, "warm"))
        tests = [fact_keys(x.graph, "test") for x in same]
        for result, x, own, other in zip((full, started), same, tests, tests[::-1]):
            shared = torch.isin(own, other)
            x.graph.valid_triples = torch.cat(
                [x.graph.valid_triples, x.graph.test_triples[~shared]]
            )
            x.graph.test_triples = x.graph.test_triples[shared]
            result["mrr_on_shared"] = x.evaluate()["mrr"]
    row = {"full": full, "warm": started, "time_share": started["seconds"] / full["seconds"]}
    report("changes", {f"warm {Path(data).name} {share}": row})


def _without_newcomers(graph: KnowledgeGraph) -> list[pd.DataFrame]:
    """Takes out 2% of the entities.

    Returns the other facts, half of each one's facts, its other half, and test facts of the rest.
    """
    rows, generator = graph.rows(), torch.Generator().manual_seed(0)
    degree = rows[:, ::2].flatten().bincount(minlength=graph.num_nodes)
    new = torch.rand(graph.num_nodes, generator=generator) < 0.02
    new &= (degree >= 4) & (degree <= 200)
    count = new[rows[:, ::2]].sum(dim=1)
    rest, theirs = rows[count == 0], rows[count == 1]
    seen = torch.bincount(rest[:, ::2].flatten(), minlength=graph.num_nodes) > 0
    theirs = theirs[seen[theirs[:, ::2]].any(dim=1) & torch.isin(theirs[:, 1], rest[:, 1])]
    theirs = theirs[torch.randperm(len(theirs), generator=generator)]
    owner = torch.where(new[theirs[:, 0]], theirs[:, 0], theirs[:, 2])
    theirs = theirs[owner.argsort(stable=True)]
    given, asked = theirs[0::2], theirs[1::2]
    asked = asked[(torch.isin(asked[:, ::2], given[:, ::2]) | seen[asked[:, ::2]]).all(dim=1)]
    old = graph.test_triples
    old = old[seen[old[:, ::2]].all(dim=1) & torch.isin(old[:, 1], rest[:, 1])]
    return [Vocabulary(graph).frame(x) for x in (rest, given, asked, old)]


def _fairness(
    run: kgc_pyg.Run, known: list[str], asked: pd.DataFrame, old: pd.DataFrame
) -> dict[str, float]:
    """`known` are the old entities, `asked` the new ones' hidden facts, and `old` others."""
    theirs, others = (run.vocabulary.triples(read_named(x)) for x in (asked, old))
    splits = {"train": run.graph.rows(), "valid": theirs, "test": others}
    graph = KnowledgeGraph.from_triples(splits, run.graph.entity_names, run.graph.relation_names)
    among_all, among_old = (kgc_pyg.evaluate(run.model, graph, candidates=x) for x in (None, known))
    # Hidden facts of new entities count as known here, so a new entity in a top 10 is wrong.
    queries = pd.concat([old.assign(tail="").drop_duplicates(), old.assign(head="")])
    queries = queries.drop_duplicates()
    top = kgc_pyg.Run(run.model, graph, run.record).predict(queries=queries)
    return {
        "new_mrr": kgc_pyg.evaluate(run.model, graph, "valid")["mrr"],
        "old_mrr": among_all["mrr"],
        "old_mrr_among_old": among_old["mrr"],
        "new_in_top_10": float((~top[["head", "tail"]].isin(known).all(axis=1)).mean()),
    }


def placing(data: str, model: str = "optice") -> None:
    """The full run has the same facts as the placed one, and both have the default recipe."""
    rest, given, asked, old = _without_newcomers(resolve(data))
    before, full = (
        kgc_pyg.train(kgc_pyg.read(facts, holdout=0), model)
        for facts in (rest, pd.concat([rest, given]))
    )
    placed, known = [], list(before.graph.entity_names)
    row: dict[str, Any] = {"full_seconds": full.record["seconds"]}
    row["placing_seconds"] = seconds(lambda: placed.append(before.add_entities(given)), 1, 0)
    row["entities"] = full.graph.num_nodes - len(known)
    row["share_of_entities"] = row["entities"] / full.graph.num_nodes
    row["placed"], row["full"] = (_fairness(x, known, asked, old) for x in (placed[0], full))
    report("changes", {f"placing {Path(data).name} {model}": row})


if __name__ == "__main__":
    {"warm": warm, "placing": placing}[sys.argv[1]](*sys.argv[2:])
