"""Every interface, in Python and by command, on a generated graph and one ten times its size.

python benchmarks/interfaces.py [python] [commands]

Both graphs have hubs and a thousand relations, and hold out a thousand triples for each split.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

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

    def train(name: str) -> None:
        runs[name] = kgc_pyg.train(graph, name, settings=SETTINGS, test=False, progress=False)

    for name in MODELS:
        yield f"train {name}", partial(train, name)
    run = runs["optice"]
    yield "evaluate", partial(run.evaluate, by="relation")
    yield "save", partial(run.save, work / "saved", overwrite=True)
    yield "load", partial(kgc_pyg.load, work / "saved")
    yield "predict one", partial(run.predict, "e1", "r500")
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
    yield "ensemble", partial(kgc_pyg.ensemble, [run, runs["complex"]], test=False)
    yield from layers(graph)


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
        "predict one": ["predict", run, "--head", "e1", "--relation", "r500"],
        "predict 1,000": ["predict", run, "--queries", work / "queries.csv"],
        "calibrate": ["calibrate", run],
        "export": ["export", run, "--out", work / "exported"],
        "add": ["add", run, work / "new.tsv", "--out", work / "added"],
        "ensemble": ["ensemble", run, work / "complex", "--no-test", "--out", work / "both"],
    }


def prepared(work: Path, size: int) -> tuple[Path, float]:
    """A folder of input files, and the share to hold out."""
    work.mkdir()
    facts = synthetic.generate(size, RELATIONS)
    facts.to_csv(work / "graph.tsv", sep="\t", header=False, index=False)
    facts[:1000].assign(tail="").to_csv(work / "queries.csv", index=False)
    facts[:5].assign(head="new").to_csv(work / "new.tsv", sep="\t", index=False)
    return work, 200 / size


def note(name: str, times: Sequence[float], gib: Sequence[float]) -> None:
    row = {"seconds": times, "gib": gib, "time_ratio": times[1] / times[0]}
    report("interfaces", {name: row})


def sweep(ways: list[str]) -> None:
    """The sizes take turns, so that a slow spell of the machine meets both."""
    with tempfile.TemporaryDirectory() as folder:
        inputs = [prepared(Path(folder, str(size)), size) for size in SIZES]
        for pair in zip(*(in_python(*x) for x in inputs)) if "python" in ways else ():
            names, jobs = zip(*pair)
            first, gib = zip(*map(measured, jobs))
            turns = min(max(round(_SECONDS / sum(first)), 2), 15)
            times = zip(*([seconds(job, 1, 0) for job in jobs] for _ in range(turns)))
            note(f"python: {names[0]}", [min(x) for x in times], gib)
        for pair in zip(*(by_command(*x).items() for x in inputs)) if "commands" in ways else ():
            costs = [command(*line) for _, line in pair]
            times, gib = ([x[key] for x in costs] for key in ("wall_seconds", "peak_gib"))
            note(f"command: {pair[0][0]}", times, gib)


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
    ways = sys.argv[1:] or ["python", "commands"]
    if "commands" in ways:
        starts()
    sweep(ways)
