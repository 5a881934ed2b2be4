"""Reproduces the papers' tables, as Markdown, with each paper's figure in brackets.

It trains what is missing and keeps finished runs. After an interruption, run it again.
"""

import argparse
import logging
import multiprocessing
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from statistics import mean
from typing import Any

from cells import Cell, Store, graph_of, recorded
from papers import COUNTS, TABLES, Row, Table

from kgc_pyg.errors import InputError

Figures = dict[str, Any]
Measure = Callable[[Cell, str], Figures | None]


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def number(value: float, metric: str = "") -> str:
    if metric == "mr":
        return f"{value:.0f}" if value >= 10 else f"{value:.2f}"
    return f"{value:.3f}".replace("0.", ".", 1) if abs(value) < 1 else f"{value:.3f}"


def cells(row: Row, data: str) -> list[Cell]:
    seeds = row.seeds if row.model else ()
    return [Cell(data, row.model, row.recipe, row.settings, seed) for seed in seeds]


def line(table: Table, row: Row, quoted: list[str], runs: list[Figures]) -> list[str]:
    shown = [f"({x})" if x != "-" else "" for x in quoted]
    if not runs:
        return [f"{row.label}, {'not run' if row.model else 'quoted'}", *shown, "", ""]
    ours = {key: mean(run[key] for run in runs) for key in table.metrics}
    shown = [f"{number(x, key)} {paper}".strip() for (key, x), paper in zip(ours.items(), shown)]
    gaps = {key: ours[key] - float(x) for key, x in zip(ours, quoted) if x != "-"}
    gaps = {key: x for key, x in gaps.items() if table.compared in (key, "mean")}
    gap = mean(gaps.values()) if gaps else None
    difference = "" if gap is None else ("+" if gap >= 0 else "−") + number(abs(gap))
    low, high = (number(pick(run["mrr"] for run in runs)) for pick in (min, max))
    seeds = f"{len(runs)}: {low} to {high}" if len(runs) > 1 else "1"
    return [row.label, *shown, difference, seeds]


def render(table: Table, measure: Measure, only: list[str] | None = None) -> str:
    parts, machines = [f"### {table.title}\n"], set()
    for position, data in enumerate(table.data):
        if only and data not in only:
            continue
        rows = []
        for row in table.rows:
            quoted = row.quoted.split("|")[position].split() if row.quoted else []
            runs = [x for cell in cells(row, data) if (x := measure(cell, table.ties))]
            machines |= {run["hardware"] for run in runs}
            if runs or set(quoted) - {"-"}:
                rows.append(line(table, row, quoted or ["-"] * len(table.metrics), runs))
        header = [data, *(x.upper() if x in ("mr", "mrr") else x for x in table.metrics)]
        parts.append(markdown([*header, f"Δ {table.compared}", "Seeds: MRR"], rows))
    if not machines:
        return f"{parts[0]}\nNot run.\n"
    return "\n".join([*parts, f"Ties: {table.ties}. Hardware: {'; '.join(sorted(machines))}.\n"])


@cache
def reachable(data: str) -> bool:
    try:
        return bool(graph_of(data))
    except (InputError, OSError) as error:
        logging.warning(f"{data} is not run. {error}")
        return False


def counts(quoted: dict[str, str]) -> str:
    rows = []
    for data, figures in quoted.items():
        ours: list[Any] = ["not read"] * 5
        if reachable(data):
            graph = graph_of(data)
            sizes = [len(graph.rows(split)) for split in ("train", "valid", "test")]
            ours = [f"{x:,}" for x in (graph.num_nodes, graph.num_relations, *sizes)]
        rows.append([data, *(f"{x} ({paper})" for x, paper in zip(ours, figures.split()))])
    return markdown(["", "Entities", "Relations", "Train", "Validation", "Test"], rows)


def _finish(store: Store, jobs: list[tuple[Cell, str]]) -> None:
    for cell, ties in jobs:
        store.figures(cell, ties)


def train_together(store: Store, jobs: Iterable[tuple[Cell, str]], workers: int) -> None:
    """Several runs at a time, since one alone leaves a GPU idle for most of each step."""
    by_run: dict[Path, list[tuple[Cell, str]]] = {}
    for job in jobs:
        by_run.setdefault(store.folder(job[0]), []).append(job)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_finish, [store] * len(by_run), by_run.values()))


def main() -> None:
    names = sorted({*TABLES, *COUNTS})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=[*names, "all"])
    parser.add_argument("--data", action="append", help="only this data set")
    parser.add_argument("--quick", action="store_true", help="a few steps of each, as a trial")
    parser.add_argument("--no-best", action="store_true", help="leave out the long runs")
    parser.add_argument("--match", default="", help="only runs whose key has this pattern")
    parser.add_argument("--workers", type=int, default=1, help="how many runs train at a time")
    parser.add_argument("--recorded", action="store_true", help="print the published results")
    parser.add_argument("--runs", type=Path, default=Path("runs/tables"), help="where runs go")
    arguments = parser.parse_args()
    store = Store(arguments.runs, arguments.quick, progress=arguments.workers == 1)
    names = names if "all" in arguments.tables else arguments.tables

    def wanted(cell: Cell) -> bool:
        if arguments.data and cell.data not in arguments.data:
            return False
        if (cell.recipe == "best" and arguments.no_best) or not store.has_recipe(cell):
            return False
        return bool(re.search(arguments.match, cell.key)) and reachable(cell.data)

    def measure(cell: Cell, ties: str) -> Figures | None:
        if arguments.recorded:
            return recorded(cell, ties)
        return store.figures(cell, ties) if wanted(cell) else None

    if arguments.workers > 1 and not arguments.recorded:
        jobs = (
            (cell, table.ties)
            for table in (TABLES[name] for name in names if name in TABLES)
            for data in table.data
            for row in table.rows
            for cell in cells(row, data)
            if wanted(cell)
        )
        train_together(store, jobs, arguments.workers)
    for name in names:
        if name in COUNTS:
            paper, table = name.split("-")
            title = {"optice": "OpticE", "reade": "ReadE"}[paper]
            print(f"### {title}, Table {table}\n\n{counts(COUNTS[name])}", flush=True)
        else:
            print(render(TABLES[name], measure, arguments.data), flush=True)


if __name__ == "__main__":
    main()
