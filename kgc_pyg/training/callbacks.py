"""Watching a training run from outside."""

import os
from collections.abc import Iterable
from pathlib import Path

from kgc_pyg.errors import InputError
lazy from kgc_pyg.training.loop import Trainer


class Callback:
    """Is told of a run's events, on its first process. Override those that you need.

    Each gets the `Trainer`, with its `model`, `graph`, `recipe`, `seed` and `position`. An
    exception ends the run, which can then be resumed from its last checkpoint.
    """

    def on_start(self, trainer: Trainer) -> None:
        """Before the first step, which in a resumed run is not step 0."""

    def on_step(self, trainer: Trainer) -> None:
        """After each update. `trainer.loss` is that step's."""

    def on_check(self, trainer: Trainer) -> None:
        """After each validation and its checkpoint. Its row is `trainer.position.history[-1]`."""

    def on_end(self, trainer: Trainer) -> None:
        """When training has ended or failed, and the model has the weights that are kept."""


def checked(callbacks: Iterable[Callback]) -> tuple[Callback, ...]:
    given = tuple(callbacks) if isinstance(callbacks, Iterable) else None
    if given is None or not all(isinstance(x, Callback) for x in given):
        raise InputError("callbacks is a list of instances of kgc_pyg.training.Callback.")
    return given


class TensorBoard(Callback):
    """Logs the loss, the rate and the validation metrics in `folder/seed-N`.

    TensorBoard hides what an earlier run logged there from this run's first step on, so a resumed
    run gives one curve.

    Args:
        every: The steps between two points of the loss. Reading it makes the host wait for a GPU.
    """

    def __init__(self, folder: str | os.PathLike, every: int = 10) -> None:
        try:
            import tensorboard  # noqa: F401
        except ImportError:
            raise InputError("Logging needs TensorBoard: pip install tensorboard") from None
        if every < 1:
            raise InputError(f"every must be 1 or more, not {every}.")
        self.folder, self.every = Path(folder).expanduser(), every

    def on_start(self, trainer: Trainer) -> None:
        from torch.utils.tensorboard import SummaryWriter

        folder = self.folder / f"seed-{trainer.seed}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot log in {folder}: {error.strerror}.") from None
        self._writer = SummaryWriter(str(folder), purge_step=trainer.position.step + 1)

    def on_step(self, trainer: Trainer) -> None:
        at, recipe = trainer.position, trainer.recipe
        if at.step % self.every == 0:
            self._writer.add_scalar("train/loss", trainer.loss, at.step)
            self._writer.add_scalar("train/lr", recipe.lr * recipe.rate(at.progress), at.step)

    def on_check(self, trainer: Trainer) -> None:
        row = trainer.position.history[-1]
        for metric in row.keys() - {"step", "seconds", "loss"}:
            self._writer.add_scalar(f"valid/{metric}", row[metric], row["step"])
        self._writer.flush()

    def on_end(self, trainer: Trainer) -> None:
        self._writer.close()
