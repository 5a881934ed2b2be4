"""Keeping the run folder loadable and resumable while training goes on."""

from pathlib import Path
from typing import Any

from torch_geometric.nn import KGEModel

from kgc_pyg.run import checkpoint, folder
from kgc_pyg.run.run import Run
from kgc_pyg.training.loop import Position, Trainer
from kgc_pyg.training.models import describe


def holds_finished_run(target: Path) -> bool:
    return (target / folder.RECORD).exists() and folder.read_record(target)["finished"]


class Recorder:
    """Writes a job's checkpoints and models to `target`, if there is one."""

    def __init__(self, target: Path | None, job: dict[str, Any]) -> None:
        self.target, self.job = target, job
        self.files: dict[str, str] | None = None
        # A run that is being replaced stays until its successor has finished.
        self.interim = target is not None and not (
            holds_finished_run(target) if job["start_step"] else (target / folder.RECORD).exists()
        )

    def record(
        self, model: KGEModel, at: Position, metrics: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        return {
            **self.job,
            "arguments": describe(model)[1],
            "reciprocal": getattr(model, "reciprocal", False),
            "finished": metrics is not None,
            "steps": at.step,
            "best_step": at.history[at.best]["step"],
            "seconds": at.seconds,
            "metrics": metrics or {},
            "history": at.history,
        }

    def check(self, trainer: Trainer, at: Position) -> None:
        if self.target is None:
            return
        checkpoint.save(self.target / folder.CHECKPOINT, trainer, self.job)
        if self.interim and at.at_best:
            record, weights = self.record(trainer.model, at), trainer.best_weights
            self.files = folder.write_run(self.target, record, weights, trainer.graph, self.files)

    def finish(self, run: Run) -> None:
        if self.target is not None:
            folder.write_run(self.target, run.record, run.model.state_dict(), run.graph, self.files)
            (self.target / folder.CHECKPOINT).unlink(missing_ok=True)
