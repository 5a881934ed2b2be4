"""Every interface, in Python and by command, on a generated graph and one ten times its size.

python benchmarks/interfaces.py [python] [commands] [--hub] [--match PATTERN]

Both graphs have hubs and a thousand relations or, with `--hub`, twenty relations and one entity
that is linked to half of the others. They hold out a thousand triples for each split.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import synthetic
import torch
from harness import command, measured, report, seconds

import kgc_pyg
from kgc_pyg import nn
from kgc_pyg.nn.entity_graph import EntityGraph
from kgc_pyg.training.models import MODELS
from kgc_pyg.transforms import relation_graph

SIZES, RELATIONS, WIDTH = (6000, 60000), 1000, 64
SETTINGS = {"steps": 24, "batch_size": 1024, "hidden_channels": WIDTH, "validation_triples": 10}
_SECONDS = 4  # for the repeats of one call
Jobs = Iterator[tuple[str, Callable[[], Any]]]


def layers(graph: kgc_pyg.KnowledgeGraph) -> Jobs:
    """A forward and a backward pass of each."""
    edges = EntityGraph.of(graph.triples(), graph.num_nodes, graph.num_relations).edge_index
    pairs = relation_graph(graph.edge_index, graph.edge_type)
    x, h = (torch.randn(n, WIDTH, requires_grad=True) for n in (graph.num_nodes, RELATIONS))
    views = torch.randn(2, 32, 32, WIDTH, requires_grad=True)
    gated = nn.ReadEConv(WIDTH, WIDTH, WIDTH)
    calls = {
        "ReadEConv": partial(gated, x, edges.as_tensor(), h[:1].detach()),
        "ReadEConv, EdgeIndex": partial(gated, x, edges, h[:1].detach()),
        "RelationGraphConv": partial(nn.RelationGraphConv(WIDTH, WIDTH), h, pairs),
        "WeightedGraphConv": partial(
            nn.WeightedGraphConv(WIDTH, WIDTH, RELATIONS), x, graph.edge_index, graph.edge_type
        ),
        "ConvTransE": partial(nn.ConvTransE(WIDTH), h[:512].detach(), h[:512].detach(), x),
        "ContrastiveLoss": lambda: nn.ContrastiveLoss()(*views, torch.arange(32)),
    }
    yield "relation graph", partial(relation_graph, graph.edge_index, graph.edge_type)
    for name, call in calls.items():
        grad = torch.randn_like(call())
        yield name, lambda call=call, grad=grad: call().backward(grad)


def in_python(work: Path, holdout: float) -> Jobs:
    yield "read", partial(kgc_pyg.read, work / "graph.tsv", holdout=0)
    yield "read and split", partial(kgc_pyg.read, work / "graph.tsv", holdout=holdout)
    graph, runs = kgc_pyg.read(work / "graph.tsv", holdout=holdout), {}
    yield "inspect", partial(kgc_pyg.inspect, graph)

    def train(name: str) -> kgc_pyg.Run:
        runs[name] = kgc_pyg.train(graph, name, settings=SETTINGS, test=False, progress=False)
        return runs[name]

    for name in MODELS:
        yield f"train {name}", partial(train, name)
    run = runs.get("optice") or train("optice")
    yield "evaluate", partial(run.evaluate, by="relation")
    yield "save", partial(run.save, work / "saved", overwrite=True)
    yield "load", partial(kgc_pyg.load, work / "saved")
    yield "predict one", partial(run.predict, "e1", "r5")
    yield "predict one relation", partial(run.predict, "e1", None, "e2")
    yield "predict 1,000", partial(run.predict, queries=work / "queries.csv")
    yield (
        "predict 1,000 in role",
        partial(run.predict, queries=work / "queries.csv", seen_in_role=True),
    )
    yield "score all triples", partial(run.score, work / "graph.tsv")
    yield "discover", run.discover
    yield "calibrate", run.calibrate
    yield "export", partial(run.export, work / "vectors", overwrite=True)
    yield "add", partial(run.add_entities, work / "new.tsv")
    yield (
        "ensemble",
        partial(kgc_pyg.ensemble, [run, runs.get("complex") or train("complex")], test=False),
    )
    yield from layers(graph)


def with_evidence(work: Path, holdout: float) -> Jobs:
    graph, runs = kgc_pyg.read(work / "graph.tsv", holdout=holdout), {}

    def train(name: str, **options: Any) -> kgc_pyg.Run:
        runs[name] = kgc_pyg.train(graph, test=False, progress=False, **options)
        return runs[name]

    yield "evidence: train", partial(train, "default", settings=SETTINGS)
    run = runs.get("default") or train("default", settings=SETTINGS)
    yield "evidence: evaluate", run.evaluate
    yield "evidence: predict one", partial(run.predict, "e1", "r5", explain=True, probability=True)
    yield "evidence: predict 1,000", partial(run.predict, queries=work / "queries.csv")
    yield "evidence: explain", partial(run.explain, "e1", "r5", "e2")
    yield "evidence: rules", run.rules
    yield "evidence: discover", partial(run.discover, "r5")
    yield "evidence: add", partial(run.add_entities, work / "new.tsv")
    yield "evidence: warm start", partial(train, "warm", start_from=run, settings={"steps": 24})
    yield "evidence: audit", run.audit


def by_command(work: Path, holdout: float) -> dict[str, list[Any]]:
    data = [work / "graph.tsv", "--holdout", holdout]
    settings = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    run = work / "optice"
    return {
        "inspect": ["inspect", *data],
        **{
            f"train {x}": ["train", *data, "--model", x, *settings, "--no-test", "--out", work / x]
            for x in MODELS
        },
        "evaluate": ["evaluate", run, "--by", "relation"],
        "predict one": ["predict", run, "--head", "e1", "--relation", "r5"],
        "predict 1,000": ["predict", run, "--queries", work / "queries.csv"],
        "calibrate": ["calibrate", run],
        "export": ["export", run, "--out", work / "exported"],
        "add": ["add", run, work / "new.tsv", "--out", work / "added"],
        "ensemble": ["ensemble", run, work / "complex", "--no-test", "--out", work / "both"],
        "evidence: train": ["train", *data, *settings, "--no-test", "--out", work / "default"],
        "evidence: explain": [
            "explain",
            work / "default",
            "--head=e1",
            "--relation=r5",
            "--tail=e2",
        ],
        "evidence: rules": ["rules", work / "default"],
        "evidence: audit": ["audit", work / "default"],
    }


def prepared(work: Path, size: int, hub: bool) -> tuple[Path, float]:
    """A folder of input files, and the share to hold out."""
    work.mkdir()
    facts = synthetic.generate(size, 20 if hub else RELATIONS)
    if hub:
        spokes = {"head": [f"e{i}" for i in range(1, size, 2)], "relation": "in", "tail": "hub"}
        facts = pd.concat([facts, pd.DataFrame(spokes)])
    facts.to_csv(work / "graph.tsv", sep="\t", header=False, index=False)
    facts[:1000].assign(tail="").to_csv(work / "queries.csv", index=False)
    facts[:5].assign(head="new").to_csv(work / "new.tsv", sep="\t", index=False)
    return work, 200 / size


def note(name: str, times: Sequence[float], gib: Sequence[float]) -> None:
    row = {"seconds": times, "gib": gib, "time_ratio": times[1] / times[0]}
    report("interfaces", {name: row})


def sweep(ways: list[str], hub: bool, pattern: str) -> None:
    """The sizes take turns, so that a slow spell of the machine meets both."""
    prefix = "hub, " * hub
    with tempfile.TemporaryDirectory() as folder:
        inputs = [prepared(Path(folder, str(size)), size, hub) for size in SIZES]
        for group in (in_python, with_evidence) if "python" in ways else ():
            for pair in zip(*(group(*x) for x in inputs)):
                names, jobs = zip(*pair)
                if re.search(pattern, names[0]):
                    first, gib = zip(*map(measured, jobs))
                    turns = min(round(_SECONDS / sum(first)) + (sum(first) < 15 * _SECONDS), 15)
                    again = ([seconds(job, 1, 0) for job in jobs] for _ in range(turns))
                    note(f"{prefix}python: {names[0]}", [min(x) for x in zip(first, *again)], gib)
        for pair in zip(*(by_command(*x).items() for x in inputs)) if "commands" in ways else ():
            if re.search(pattern, pair[0][0]):
                costs = [command(*line) for _, line in pair]
                times, gib = ([x[key] for x in costs] for key in ("wall_seconds", "peak_gib"))
                note(f"{prefix}command: {pair[0][0]}", times, gib)


def starts() -> None:
    lines = {
        "--help": ["-m", "kgc_pyg", "--help"],
        "import kgc_pyg": ["-c", "import kgc_pyg"],
        "import kgc_pyg.run": ["-c", "import kgc_pyg.run"],
        "import torch_geometric": ["-c", "import torch_geometric"],
    }
    for name, line in lines.items():
        time = seconds(partial(subprocess.check_output, [sys.executable, *line]), 3, 0)
        report("interfaces", {f"start: {name}": {"seconds": [time]}})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", nargs="*", choices=["python", "commands"])
    parser.add_argument("--hub", action="store_true")
    parser.add_argument("--match", default="", help="only jobs whose name has this pattern")
    arguments = parser.parse_args()
    ways = arguments.ways or ["python", "commands"]
    if "commands" in ways:
        starts()
    sweep(ways, arguments.hub, arguments.match)
