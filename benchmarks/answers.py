"""Speed and quality of what a saved run does.

python benchmarks/answers.py speed RUN          one query, and a file of them beside the evaluator
python benchmarks/answers.py calibration RUN    probabilities, on the test split
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
import torch
from harness import report, seconds

import kgc_pyg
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


if __name__ == "__main__":
    jobs = {"speed": speed, "calibration": calibration}
    jobs[sys.argv[1]](*sys.argv[2:])
