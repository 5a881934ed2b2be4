"""Every interface, in Python and by command, on a generated graph and one ten times its size.

python benchmarks/interfaces.py [models] [layers] [evidence] [--hub] [--match PATTERN]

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
from typing import Any, NamedTuple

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


class Job(NamedTuple):
    """`line` is the same job as a command, where there is one."""

    name: str
    call: Callable[[], Any]
    line: Sequence[Any] = ()


class Inputs:
    """A folder of generated files, and their graph."""

    def __init__(self, work: Path, size: int, hub: bool) -> None:
        work.mkdir()
        facts = synthetic.generate(size, 20 if hub else RELATIONS)
        if hub:
            heads = [f"e{i}" for i in range(1, size, 2)]
            facts = pd.concat(
                [facts, pd.DataFrame({"head": heads, "relation": "in", "tail": "hub"})]
            )
        self.work, self.file = work, work / "graph.tsv"
        self.queries, self.new = work / "queries.csv", work / "new.tsv"
        facts.to_csv(self.file, sep="\t", header=False, index=False)
        facts[:1000].assign(tail="").to_csv(self.queries, index=False)
        facts[:5].assign(head="new").to_csv(self.new, sep="\t", index=False)

        self.read = partial(kgc_pyg.read, self.file, holdout=200 / size)
        self.graph, self.data = self.read(), [self.file, "--holdout", 200 / size]
        self.train = partial(
            kgc_pyg.train, self.graph, settings=SETTINGS, test=False, progress=False
        )

    def train_line(self, out: str, *options: Any) -> list[Any]:
        settings = [f"--set={key}={value}" for key, value in SETTINGS.items()]
        return ["train", *self.data, *settings, *options, "--no-test", "--out", self.work / out]


def layers(inputs: Inputs) -> Iterator[Job]:
    """A forward and a backward pass of each."""
    graph = inputs.graph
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
    yield Job("relation graph", partial(relation_graph, graph.edge_index, graph.edge_type))
    for name, call in calls.items():
        grad = torch.randn_like(call())
        yield Job(name, lambda call=call, grad=grad: call().backward(grad))


def answers(inputs: Inputs, run: kgc_pyg.Run, folder: Path) -> Iterator[Job]:
    """What every run does, with evidence or without."""
    yield Job("load", partial(kgc_pyg.load, folder))
    yield Job("save", partial(run.save, f"{folder}-saved", overwrite=True))
    yield Job(
        "evaluate", partial(run.evaluate, by="relation"), ["evaluate", folder, "--by=relation"]
    )
    line = ["predict", folder, "--head=e1", "--relation=r5"]
    yield Job("predict one", partial(run.predict, "e1", "r5"), line)
    yield Job("predict one relation", partial(run.predict, "e1", None, "e2"))
    line = ["predict", folder, "--queries", inputs.queries]
    yield Job("predict 1,000", partial(run.predict, queries=inputs.queries), line)
    line = ["add", folder, inputs.new, "--out", f"{folder}-added"]
    yield Job("add", partial(run.add_entities, inputs.new), line)
    line = ["predict", folder, "--discover", "--relation=r5"]
    yield Job("discover", partial(run.discover, "r5"), line)


def models(inputs: Inputs) -> Iterator[Job]:
    yield Job("read", partial(inputs.read, holdout=0))
    yield Job("read and split", inputs.read)
    yield Job("inspect", partial(kgc_pyg.inspect, inputs.graph), ["inspect", *inputs.data])
    for name in MODELS:
        line = inputs.train_line(f"trained-{name}", "--model", name)
        yield Job(f"train {name}", partial(inputs.train, name), line)
    work = inputs.work
    folder, second = folders = work / "optice", work / "complex"
    run, _ = members = [inputs.train(x.name, out=x) for x in folders]
    yield from answers(inputs, run, folder)
    if inputs.graph.num_relations < RELATIONS:  # with more, the larger graph is past the limit
        yield Job("discover all", run.discover, ["predict", folder, "--discover"])
    in_role = partial(run.predict, queries=inputs.queries, seen_in_role=True)
    yield Job("predict 1,000 in role", in_role)
    yield Job("score all triples", partial(run.score, inputs.file))
    yield Job("calibrate", lambda: kgc_pyg.load(folder).calibrate(), ["calibrate", folder])
    line = ["export", folder, "--out", work / "exported"]
    yield Job("export", partial(run.export, work / "vectors", overwrite=True), line)
    line = ["ensemble", folder, second, "--no-test", "--out", work / "both"]
    yield Job("ensemble", partial(kgc_pyg.ensemble, members, test=False), line)


def evidence(inputs: Inputs) -> Iterator[Job]:
    yield Job("train", inputs.train, inputs.train_line("trained"))
    folder = inputs.work / "default"
    run = inputs.train(out=folder)
    yield from answers(inputs, run, folder)
    reasoned = partial(run.predict, "e1", "r5", explain=True, probability=True)
    yield Job("predict one with reasons", reasoned)
    line = ["explain", folder, "--head=e1", "--relation=r5", "--tail=e2"]
    yield Job("explain", partial(run.explain, "e1", "r5", "e2"), line)
    yield Job("rules", run.rules, ["rules", folder])
    line = inputs.train_line("warm", "--start-from", folder)
    yield Job("warm start", partial(inputs.train, start_from=run), line)
    yield Job("audit", run.audit, ["audit", folder])
    line = ["report", folder, "--no-audit", "--out", inputs.work / "report.html"]
    page = partial(run.report, inputs.work / "page.html", audit=False, overwrite=True)
    yield Job("report", page, line)


GROUPS = {group.__name__: group for group in (models, layers, evidence)}


def note(name: str, times: Sequence[float], gib: Sequence[float]) -> None:
    row = {"seconds": times, "gib": gib, "time_ratio": times[1] / times[0]}
    report("interfaces", {name: row})


def sweep(group: str, hub: bool, pattern: str) -> None:
    """The sizes take turns, so that a slow spell of the machine meets both."""
    with tempfile.TemporaryDirectory() as folder:
        inputs = [Inputs(Path(folder, str(size)), size, hub) for size in SIZES]
        for pair in zip(*map(GROUPS[group], inputs)):
            (name, _), calls, lines = zip(*pair)
            if not re.search(pattern, name):
                continue
            name = f"{'hub, ' * hub}{group}: {name}"
            first, gib = zip(*map(measured, calls))
            turns = min(round(_SECONDS / sum(first)) + (sum(first) < 15 * _SECONDS), 15)
            again = ([seconds(call, 1, 0) for call in calls] for _ in range(turns))
            note(f"{name}, in Python", [min(x) for x in zip(first, *again)], gib)
            if lines[0]:
                costs = [command(*line) for line in lines]
                times, gib = ([x[key] for x in costs] for key in ("wall_seconds", "peak_gib"))
                note(f"{name}, by command", times, gib)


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
    parser.add_argument("groups", nargs="*", choices=GROUPS)
    parser.add_argument("--hub", action="store_true")
    parser.add_argument("--match", default="", help="only jobs whose name has this pattern")
    arguments = parser.parse_args()
    if not arguments.groups:
        starts()
    for group in arguments.groups or GROUPS:
        sweep(group, arguments.hub, arguments.match)
