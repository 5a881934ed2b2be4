"""`kgc_pyg.train_seeds`."""

import os
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kgc_pyg.datasets import resolve
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation import METRICS
from kgc_pyg.run import folder
from kgc_pyg.run.jobs.train import TAKEN, train
from kgc_pyg.run.record import MetricsBySplit
from kgc_pyg.run.run import Run


@dataclass
class Repeats:
    """One run for each seed, all on one split."""

    runs: list[Run]

    def _over_runs(self, statistic: Callable[[list[float]], float]) -> MetricsBySplit:
        splits = [x for x in self.runs[0].metrics if all(x in run.metrics for run in self.runs)]
        return {
            split: {x: statistic([run.metrics[split][x] for run in self.runs]) for x in METRICS}
            for split in splits
        }

    @property
    def mean(self) -> MetricsBySplit:
        return self._over_runs(statistics.fmean)

    @property
    def std(self) -> MetricsBySplit:
        """The sample standard deviation, which divides by one less than the number of runs."""
        return self._over_runs(statistics.stdev)


def train_seeds(
    graph: Any,
    model: str | None = None,
    *,
    seeds: Sequence[int],
    out: str | os.PathLike | None = None,
    **options: Any,
) -> Repeats:
    """Trains a model once for each seed, on one split.

    Args:
        seeds: Two or more different seeds.
        out: A folder for the run folders, which are named `seed-0` and so on.

    The other arguments are those of `kgc_pyg.train`.
    """
    if len(set(seeds)) < max(len(seeds), 2):
        raise InputError(f"--seeds takes two or more different seeds, not {[*seeds]}.")
    if not isinstance(model, str | None):
        raise InputError("Several seeds need a model's name, since each builds its own model.")
    targets: dict[int, Path] = {}
    if out is not None:
        parent = Path(out).expanduser()
        if parent.is_file() or (parent / folder.RECORD).exists():
            raise InputError(f"{parent} is a file or one run's folder. Name another --out.")
        targets = {seed: parent / f"seed-{seed}" for seed in seeds}
    if os.environ.get("RANK", "0") == "0":  # all of them, before any time goes on training
        for target in targets.values():
            folder.check_target(target, any(map(options.get, ("resume", "overwrite"))), TAKEN)
    graph = resolve(graph)
    return Repeats([train(graph, model, seed=x, out=targets.get(x), **options) for x in seeds])
