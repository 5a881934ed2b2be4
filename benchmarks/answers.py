"""Speed and quality of what a saved run does.

python benchmarks/answers.py speed RUN          one query, and a file of them beside the evaluator
python benchmarks/answers.py new-entities DATA  placing entities, beside training with them
python benchmarks/answers.py calibration RUN    probabilities, on the test split
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
import torch
from harness import report, seconds

import kgc_pyg
from kgc_pyg.data import KnowledgeGraph
from kgc_pyg.data.vocabulary import Vocabulary
from kgc_pyg.datasets import resolve
from kgc_pyg.run.answering.calibration import classification_metrics


def questions(run: kgc_pyg.Run) -> pd.DataFrame:
    test = run.vocabulary.frame(run.graph.test_triples)
    return pd.concat([test.assign(tail=""), test.assign(head="")])


def speed(folder: str) -> None:
    run = kgc_pyg.load(folder)
    asked = iter(questions(run).to_numpy())
    row = {"load": seconds(lambda: kgc_pyg.load(folder), 3)}
    row["first_query"] = seconds(lambda: run.predict(*next(asked)[:2]), 1, 0)
    row["query"] = seconds(lambda: run.predict(*next(asked)[:2]), 100)
    with tempfile.TemporaryDirectory() as work:
        questions(run).to_csv(path := Path(work, "queries.csv"), index=False)
        row["file_of_queries"] = seconds(lambda: run.predict(queries=path), 3, 0)
    row["evaluate"] = seconds(run.evaluate, 3, 0)
    row["discover"] = seconds(run.discover, 1, 0)
    row["hidden_channels"] = run.model.hidden_channels
    report("answers", {f"speed {run.graph.dataset} {run.record['title']}": row})


def calibration(folder: str) -> None:
    run, row = kgc_pyg.load(folder), {}
    if "test_negatives" in run.graph:
        row["with_false_triples"] = run.classify()
        del run.graph.valid_negatives
    run.calibrate()
    graph, test = run.graph, run.vocabulary.frame(run.graph.test_triples)
    queries = questions(run).drop_duplicates()
    graph.test_triples = graph.test_triples[:0]  # so that they count as new answers
    top = kgc_pyg.Run(run.model, graph, run.record).predict(queries=queries, k=20, probability=True)
    truth = torch.tensor(top.merge(test.assign(true=1), how="left")["true"].notna().to_numpy())
    probability, first = torch.tensor(top["probability"].to_numpy()), ~top["query"].duplicated()
    row["top_20"] = classification_metrics(probability, truth)
    row["top_1"] = classification_metrics(probability[first.to_numpy()], truth[first.to_numpy()])
    report("answers", {f"calibration {graph.dataset} {run.record['title']}": row})


def new_entities(data: str, steps: str = "1000") -> None:
    """Takes out 2% of the entities. Half of each one's facts are given, and the rest are asked."""
    graph = resolve(data)
    rows, generator = graph.rows(), torch.Generator().manual_seed(0)
    degree = rows[:, [0, 2]].flatten().bincount(minlength=graph.num_nodes)
    new = (
        (torch.rand(graph.num_nodes, generator=generator) < 0.02) & (degree >= 4) & (degree <= 200)
    )
    count = new[rows[:, [0, 2]]].sum(dim=1)
    rest, theirs = rows[count == 0], rows[count == 1]
    seen = torch.bincount(rest[:, [0, 2]].flatten(), minlength=graph.num_nodes) > 0
    theirs = theirs[seen[theirs[:, [0, 2]]].any(dim=1) & torch.isin(theirs[:, 1], rest[:, 1])]
    theirs = theirs[torch.randperm(len(theirs), generator=generator)]
    owner = torch.where(new[theirs[:, 0]], theirs[:, 0], theirs[:, 2])
    theirs = theirs[owner.argsort(stable=True)]
    given, asked = theirs[0::2], theirs[1::2]  # every other fact of each entity
    asked = asked[
        (torch.isin(asked[:, [0, 2]], given[:, [0, 2]]) | seen[asked[:, [0, 2]]]).all(dim=1)
    ]
    rest, given, asked = map(Vocabulary(graph).frame, (rest, given, asked))

    def mrr(run: kgc_pyg.Run) -> float:
        ids = run.vocabulary.triples(kgc_pyg.data.readers.read_named(asked))
        names = run.graph.entity_names, run.graph.relation_names
        scored = KnowledgeGraph.from_triples({"train": run.graph.rows(), "test": ids}, *names)
        return kgc_pyg.evaluate(run.model, scored)["mrr"]

    def trained(facts: pd.DataFrame) -> kgc_pyg.Run:
        settings = {"steps": int(steps), "hidden_channels": 128}
        return kgc_pyg.train(kgc_pyg.read(facts, holdout=0), "optice", settings=settings)

    before, placed = trained(rest), []
    row = {"placing_seconds": seconds(lambda: placed.append(before.add_entities(given)), 1, 0)}
    row |= {"placed": mrr(placed[0]), "retrained": mrr(trained(pd.concat([rest, given])))}
    row |= {"share": row["placed"] / row["retrained"], "asked": len(asked), "steps": int(steps)}
    row["entities"] = placed[0].graph.num_nodes - before.graph.num_nodes
    report("answers", {f"new-entities {data}": row})


if __name__ == "__main__":
    jobs = {"speed": speed, "calibration": calibration, "new-entities": new_entities}
    jobs[sys.argv[1]](*sys.argv[2:])
