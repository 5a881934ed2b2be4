"""How quickly a saved run answers.

python benchmarks/answers.py RUN
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import report, seconds

import kgc_pyg


def questions(run: kgc_pyg.Run) -> pd.DataFrame:
    test = run.vocabulary.frame(run.graph.test_triples)
    return pd.concat([test.assign(tail=""), test.assign(head="")])


def speed(folder: str) -> None:
    run = kgc_pyg.load(folder)
    asked = iter(questions(run).to_numpy())
    row = {"load": seconds(lambda: kgc_pyg.load(folder), 3)}
    row["first_query"] = seconds(lambda: run.predict(*next(asked)[:2]), 1, 0)
    row["query"] = seconds(lambda: run.predict(*next(asked)[:2]), 100)
    row["explained_query"] = seconds(lambda: run.predict(*next(asked)[:2], explain=True), 100)
    with tempfile.TemporaryDirectory() as work:
        questions(run).to_csv(path := Path(work, "queries.csv"), index=False)
        row["file_of_queries"] = seconds(lambda: run.predict(queries=path), 1, 0)
    row["queries"] = len(questions(run))
    row["evaluate"] = seconds(run.evaluate, 1, 0)
    row["discover"] = seconds(run.discover, 1, 0)
    row["hidden_channels"] = run.model.hidden_channels
    report("answers", {f"speed {run.graph.dataset} {run.record['title']}": row})


if __name__ == "__main__":
    speed(sys.argv[1])
