"""Keeping the run folder loadable and resumable while a job goes on."""

import mmap
import tempfile
from pathlib import Path

import torch
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.run.folder.checkpoint import Checkpoint, write_checkpoint
from kgc_pyg.run.folder.files import CHECKPOINT, RECORD, StageTensors, read_record, write_run
from kgc_pyg.run.record import Record


class Recorder:
    """Writes one job's checkpoints and runs to a folder that the caller has locked."""

    def __init__(self, folder: Path, graph: KnowledgeGraph, resumed: bool = False) -> None:
        self.folder, self.graph = folder, graph
        self._written: Record | None = None
        # A run that is being replaced stays until its successor has finished.
        self._replacing = (folder / RECORD).exists() and (
            not resumed or read_record(folder)["finished"]
        )

    def scratch(self, rows: int, like: Tensor) -> Tensor:
        """Room for `rows` such rows in a file with no name, so that they need not fit in memory."""
        with tempfile.TemporaryFile(dir=self.folder) as file:
            file.truncate(rows * like[0].nbytes)
            return torch.frombuffer(mmap.mmap(file.fileno(), 0), dtype=like.dtype).view(rows, -1)

    def checkpoint(self, checkpoint: Checkpoint) -> None:
        write_checkpoint(self.folder / CHECKPOINT, checkpoint)

    def unfinished(self, record: Record, tensors: StageTensors) -> None:
        """Stores the best run so far."""
        if not self._replacing:
            self._written = write_run(self.folder, record, tensors, self.graph, self._written)

    def finish(self, record: Record, tensors: StageTensors) -> Record:
        """Stores the run, and returns its record as it was written."""
        written = write_run(self.folder, record, tensors, self.graph, self._written)
        (self.folder / CHECKPOINT).unlink(missing_ok=True)
        return written
